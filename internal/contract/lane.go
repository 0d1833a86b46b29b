package contract

import (
	"cmp"
	"slices"
	"strings"

	"remit/internal/fault"
	"remit/internal/lazy"
)

// A Lane is the kind of a job. The caller chooses it.
type Lane string

// The lanes.
const (
	Coding Lane = "coding" // always goes to the builder
	Other  Lane = "other"  // changes no code
)

// ParseLane parses a lane in any letter case.
func ParseLane(text string) (Lane, error) {
	if strings.EqualFold(strings.TrimSpace(text), "sonstiges") {
		return Other, nil
	}
	return parseWord(text, "a lane", "use coding for work that changes files, and other for anything else", Coding, Other)
}

// An Executor says who does the work of a job.
type Executor string

// The executors.
const (
	ExecutorWorker Executor = "worker"
	ExecutorSelf   Executor = "self" // the caller; Remit only records it
)

// ParseExecutor parses an executor in any letter case. The default is the worker.
func ParseExecutor(text string) (Executor, error) {
	text = cmp.Or(strings.TrimSpace(text), string(ExecutorWorker))
	return parseWord(text, "an executor", "use worker or self", ExecutorWorker, ExecutorSelf)
}

// Fits returns a [fault.WrongLane] error if a request does not belong in l.
// It judges what a task plainly says, and cannot see through deceptive prose.
func (l Lane) Fits(task string, executor Executor, declaresWrites bool) error {
	switch {
	case l == Coding && executor == ExecutorSelf:
		return fault.New(fault.WrongLane, "coding always goes to the builder, never to the caller").
			WithHint("leave out the executor")
	case l == Other && declaresWrites:
		const declared = "a scope, a check, tests to change or a file to write"
		return fault.New(fault.WrongLane, "a job in lane other writes nothing, but this one declares %s", declared).
			WithHint("use lane coding, or leave that out")
	case l == Other && asksForCode(task):
		return fault.New(fault.WrongLane, "this task asks to change code, which lane other never does").
			WithHint("use lane coding, or word it as a question")
	}
	return nil
}

var (
	quotation   = lazy.Regexp("(?s)```.*?```|\"[^\"\\n]*\\s[^\"\\n]*\"")
	sentenceEnd = lazy.Regexp(`[.!?;]\s+|\n|,?\s+and then\s+|,\s+then\s+`)
	conjunction = lazy.Regexp(`,?\s+(?:and|und)\s+|[,:]\s+`)
	inquiry     = lazy.Regexp(`\b(?:how|why|what|whether|where|which|when|should|wie|warum|not|don't|never|without|` +
		`explain|describe|summari[sz]e|compare)\b`)
	// However a sentence begins, this ending is an order, unless it asks how.
	thenFixIt = lazy.Regexp(`\band (?:fix|patch|implement) (?:it|them|that)\b`)
	howTo     = lazy.Regexp(`\b(?:how|whether|should|not|don't|never)\b`)
	courtesy  = lazy.Regexp(`^(?:[-*\d.)\s]+|(?:please|bitte|kindly|now|just|also|then|first|go ahead and|let's|` +
		`(?:can|could|would|will) you|i (?:need|want|would like)(?: you)? to|(?:we|you) (?:need to|must))\b[,\s]*)+`)

	// A codingVerb means code whatever its object; an editingVerb needs one.
	codingVerb  = lazy.Regexp(`^(?:(?:re)?implement|refactor|rename|fix|patch|implementiere|refaktoriere|behebe|repariere)(?:\s|$)`)
	editingVerb = lazy.Regexp(`^(?:add|remove|delete|edit|update|(?:re)?write|change|modify|create|replace|move|` +
		`make|convert|migrate|port|extract|optimi[sz]e|bump|upgrade|correct|repair|ändere|schreibe|entferne|füge)\s`)
	codeObject = lazy.Regexp(`\b(?:code|functions?|funktion|methods?|class(?:es)?|bugs?|tests?|modules?|packages?|endpoints?|` +
		`handlers?|variables?|imports?|scripts?|flags?|dependency|dependencies|structs?|parser)\b|` +
		`\w\.(?:go|py|[cm]?[jt]sx?|rs|java|kt|swift|rb|php|cs|c|h|cc|cpp|sh|sql|css|html|toml|ya?ml|json|mod)\b`)
	// A proseObject is the whole object of its verb: "a list of", not "the list function".
	proseObject = lazy.Regexp(`^\S+\s+(?:(?:me|us|sure|sense)\b|(?:[\w'-]+\s+){0,3}?(?:summary|report|explanation|overview|list|plan|` +
		`proposal|description|recommendation|e-?mail|announcement|notes?|outline|analysis|comparison|table|diagram|review|post|wording|` +
		`grammar|date|meeting)(?:\s+(?:of|on|about|for|in|to|that|which|with|\w+ing\s+(?:the|how|all))\b|\W*$))`)
)

// asksForCode reports whether some clause of task is an order to change code.
func asksForCode(task string) bool {
	for _, sentence := range sentenceEnd().Split(quotation().ReplaceAllString(strings.ToLower(task), ""), -1) {
		if thenFixIt().MatchString(sentence) && !howTo().MatchString(sentence) {
			return true
		}
		for _, clause := range conjunction().Split(sentence, -1) {
			order := courtesy().ReplaceAllString(clause, "")
			editsCode := codingVerb().MatchString(order) ||
				editingVerb().MatchString(order) && codeObject().MatchString(order)
			if editsCode && !proseObject().MatchString(order) {
				return true
			}
			// In "explain how to find and fix it", the rest is part of the question.
			if inquiry().MatchString(clause) {
				break
			}
		}
	}
	return false
}

// parseWord returns the word that text spells in any letter case. For the error, what names the kind of word, such as
// "a lane".
func parseWord[T ~string](text, what, hint string, words ...T) (T, error) {
	word := T(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(words, word) {
		return "", fault.New(fault.InvalidArgument, "%q is not %s", text, what).WithHint("%s", hint)
	}
	return word, nil
}
