// Package opencode holds all that Remit knows of OpenCode and Ponytail: where
// they are ([Locator]), how the user has set OpenCode up ([Account]), how to
// launch a turn ([Tools.Prepare]) and how to read what it prints ([Stream]).
//
// The package never starts a turn, and never writes to the user's own
// OpenCode files.
package opencode
