package guard

import (
	"slices"
	"strings"
)

// A usage says which of a program's options take a value.
type usage struct {
	// valued lists them, with their dashes, separated by spaces.
	valued string
	// attached lists the letters whose value, if any, is the rest of their word.
	attached string
	// leading says that the options end at the first operand.
	leading bool
}

// arguments are a program's, sorted the way getopt would.
type arguments struct {
	options  map[string][]string
	operands []string
}

func (u usage) parse(words []string) arguments {
	a := arguments{options: map[string][]string{}}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		switch {
		case word == "--":
			a.operands = append(a.operands, words...)
			return a
		case strings.HasPrefix(word, "--"):
			name, value, hasValue := strings.Cut(word, "=")
			if !hasValue && among(name, u.valued) && len(words) > 0 {
				value, words = words[0], words[1:]
			}
			a.options[name] = append(a.options[name], value)
		case strings.HasPrefix(word, "-") && word != "-":
			words = u.parseLetters(a.options, word[1:], words)
		case u.leading:
			a.operands = append([]string{word}, words...)
			return a
		default:
			a.operands = append(a.operands, word)
		}
	}
	return a
}

// parseLetters records a cluster of short options, and returns the words that it leaves.
func (u usage) parseLetters(options map[string][]string, letters string, words []string) []string {
	for i := range len(letters) {
		letter, rest := letters[i:i+1], letters[i+1:]
		name := "-" + letter
		valued := among(name, u.valued)
		if !valued && !strings.Contains(u.attached, letter) {
			options[name] = append(options[name], "")
			continue
		}
		if valued && rest == "" && len(words) > 0 {
			rest, words = words[0], words[1:]
		}
		options[name] = append(options[name], rest)
		break
	}
	return words
}

// values returns what was given to the options that names lists.
func (a arguments) values(names string) (values []string) {
	for name := range strings.FieldsSeq(names) {
		values = append(values, a.options[name]...)
	}
	return values
}

// has reports whether any of the options that names lists was given.
func (a arguments) has(names string) bool { return len(a.values(names)) > 0 }

// from returns the operands after the first n.
func (a arguments) from(n int) []string { return a.operands[min(n, len(a.operands)):] }

// first returns the first operand, or "".
func (a arguments) first() string {
	if len(a.operands) == 0 {
		return ""
	}
	return a.operands[0]
}

// dir returns where options that change directory lead from start.
func (a arguments) dir(start, names string) string {
	for _, value := range a.values(names) {
		start = join(start, value)
	}
	return start
}

// among reports whether word is in a list that spaces separate.
func among(word, list string) bool { return slices.Contains(strings.Fields(list), word) }
