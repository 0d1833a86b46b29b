package contract

import (
	"regexp"
	"strings"
	"sync"
)

// lazily puts off compiling, which would add milliseconds to every command.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

var (
	quotation   = lazily("(?s)```.*?```|\"[^\"\\n]*\\s[^\"\\n]*\"")
	sentenceEnd = lazily(`[.!?;]\s+|\n|,?\s+and then\s+|,\s+then\s+`)
	conjunction = lazily(`,?\s+(?:and|und)\s+|[,:]\s+`)
	inquiry     = lazily(`\b(?:how|why|what|whether|where|which|when|should|wie|warum|not|don't|never|without|` +
		`explain|describe|summari[sz]e|compare)\b`)
	// However a sentence begins, this ending is an order, unless it asks how.
	thenFixIt = lazily(`\band (?:fix|patch|implement) (?:it|them|that)\b`)
	howTo     = lazily(`\b(?:how|whether|should|not|don't|never)\b`)
	courtesy  = lazily(`^(?:[-*\d.)\s]+|(?:please|bitte|kindly|now|just|also|then|first|go ahead and|let's|` +
		`(?:can|could|would|will) you|i (?:need|want|would like)(?: you)? to|(?:we|you) (?:need to|must))\b[,\s]*)+`)

	// A codingVerb means code whatever its object; an editingVerb needs one.
	codingVerb  = lazily(`^(?:(?:re)?implement|refactor|rename|fix|patch|implementiere|refaktoriere|behebe|repariere)(?:\s|$)`)
	editingVerb = lazily(`^(?:add|remove|delete|edit|update|(?:re)?write|change|modify|create|replace|move|` +
		`make|convert|migrate|port|extract|optimi[sz]e|bump|upgrade|correct|repair|ändere|schreibe|entferne|füge)\s`)
	codeObject = lazily(`\b(?:code|functions?|funktion|methods?|class(?:es)?|bugs?|tests?|modules?|packages?|endpoints?|` +
		`handlers?|variables?|imports?|scripts?|flags?|dependency|dependencies|structs?|parser)\b|` +
		`\w\.(?:go|py|[cm]?[jt]sx?|rs|java|kt|swift|rb|php|cs|c|h|cc|cpp|sh|sql|css|html|toml|ya?ml|json|mod)\b`)
	// A proseObject is the whole object of its verb: "a list of", not "the list function".
	proseObject = lazily(`^\S+\s+(?:(?:me|us|sure|sense)\b|(?:[\w'-]+\s+){0,3}?(?:summary|report|explanation|overview|list|plan|` +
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
			if (codingVerb().MatchString(order) || editingVerb().MatchString(order) && codeObject().MatchString(order)) && !proseObject().MatchString(order) {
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
