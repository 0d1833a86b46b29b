package redact

import (
	"bytes"
	"maps"
	"slices"

	"remit/internal/lazy"
)

// Bounds on how far a match looks, and so on what a stream holds back.
const (
	lookbehind = 16
	maxToken   = 512
	maxBlock   = 16 << 10
)

var (
	openAI = lazy.Regexp(`^(?:(?:ant|proj)-[\w-]{20,}|[\w-]*[[:alnum:]]{20}[\w-]*)`)
	gitHub = lazy.Regexp(`^[[:alnum:]]{36,}`)
	slack  = lazy.Regexp(`^\d+-[[:alnum:]-]{10,}`)
	aws    = lazy.Regexp(`^[A-Z0-9]{16}\b`)
	stripe = lazy.Regexp(`^[[:alnum:]]{20,}`)

	// tokens maps the prefix of each kind of key to what must follow it.
	tokens = map[string]lazy.Pattern{
		"sk-":  openAI,
		"ghp_": gitHub, "gho_": gitHub, "ghu_": gitHub, "ghs_": gitHub, "ghr_": gitHub,
		"github_pat_": lazy.Regexp(`^\w{60,}`),
		"glpat-":      lazy.Regexp(`^[\w-]{20,}(?:\.[\w-]+)*`),
		"xoxb-":       slack, "xoxp-": slack, "xoxa-": slack, "xapp-": slack,
		"AKIA": aws, "ASIA": aws,
		"AIza":     lazy.Regexp(`^[\w-]{35,}`),
		"npm_":     lazy.Regexp(`^[[:alnum:]]{36,}`),
		"sk_live_": stripe, "rk_live_": stripe,
	}

	// escapeEnd matches text that ends in a letter or digit of an escape,
	// such as \n, %20 or a colour, which is no part of a word.
	escapeEnd = lazy.Regexp(`(?:\\[nrt]|\\u[[:xdigit:]]{4}|%[[:xdigit:]]{2}|\[[\d;]*[mK])$`)

	blockHeader   = lazy.Regexp(`^` + blockPrefix + `[A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)?-----`)
	shapePrefixes = newIndex(append(slices.Collect(maps.Keys(tokens)), blockPrefix))
)

const blockPrefix = "-----BEGIN "

// measureShape returns the length of the key whose prefix is at text[start:],
// or 0. It is open if further lines could change the answer.
func measureShape(text []byte, start int, prefix string) (n int, open bool) {
	if prefix == blockPrefix {
		return measureBlock(text[start:min(len(text), start+maxBlock)])
	}
	midWord := start > 0 && alphanumeric(text[start-1])
	// Most prefixes within a word are ruled out without a regexp.
	if before := text[max(0, start-lookbehind):start]; midWord && (!bytes.ContainsAny(before, `\%[`) || !escapeEnd().Match(before)) {
		return 0, false
	}
	rest := tokens[prefix]().Find(text[start+len(prefix) : min(len(text), start+maxToken)])
	if rest == nil || isExample(prefix+string(rest)) {
		return 0, false
	}
	return len(prefix) + len(rest), false
}

// measureBlock measures a private key from its header to its footer, or to
// the last of its base64 if it is cut short. A header alone is no key.
func measureBlock(text []byte) (n int, open bool) {
	const (
		minRun = 32
		// Between lines of base64 there may be quotes, line numbers and
		// headers; before the footer, a short last line.
		maxGap = 200
	)
	header := len(blockHeader().Find(text))
	if header == 0 {
		return 0, false
	}
	run := 0
	for i := header; i < len(text); i++ {
		switch b := text[i]; {
		case i-max(n, header) > maxGap:
			return n, false
		case alphanumeric(b), b == '+', b == '/', b == '=':
			run++
			if run >= minRun {
				n = i + 1
			}
		case b == '-' && endsInFooter(text[:i+1]):
			if n > 0 {
				n = i + 1
			}
			return n, false
		default:
			run = 0
		}
	}
	return n, len(text) < maxBlock
}

func endsInFooter(text []byte) bool {
	return bytes.HasSuffix(text, []byte("PRIVATE KEY-----")) || bytes.HasSuffix(text, []byte("PRIVATE KEY BLOCK-----"))
}

func alphanumeric(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9'
}
