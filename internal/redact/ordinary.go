package redact

import (
	"slices"
	"strings"

	"remit/internal/lazy"
	"remit/internal/lists"
)

// stockValues are what development setups use for a password, and what fills
// the key field for a server that needs none.
var stockValues = []string{
	"postgres", "postgresql", "password", "database", "rabbitmq", "minioadmin", "localhost", "disabled",
	"lm-studio", "lmstudio", "anything", "whatever",
}

// placeholderWords mark a phrase as standing in for a key.
var placeholderWords = []string{
	"your", "here", "dummy", "placeholder", "example", "changeme", "change", "replace", "needed", "required", "unused",
}

// published holds examples from vendors' manuals that follow no rule, without
// their prefixes: GitHub's token, Stripe's test key, and the key of Azure's emulator.
var published = []string{
	"16C7e42F292c6912E7710c838347Ae178B4a",
	"4eC39HqLyjWDarjtT1zdp7dc",
	"Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==",
}

var (
	// example matches a key in which AWS has written EXAMPLE, or a row of x after a prefix.
	example = lazy.Regexp(`^(?:[\w+/=-]{8,}EXAMPLE[\w+/=-]*|` +
		`(?:[[:alnum:]]{1,6}[_-]){0,3}(?:AKIA|AIza)?[xX*_-]{8,})$`)
	phrase = lazy.Regexp(`^[<\[]?[A-Za-z]+(?:[ _.-][A-Za-z]+)*(?:[_.-][vV]\d)?[>\]]?$`)
)

// isPlaceholder reports whether value is public knowledge, and so is no secret.
func isPlaceholder(value string) bool {
	return slices.Contains(stockValues, strings.ToLower(value)) || isExample(value) ||
		slices.ContainsFunc(wordsOf(value), func(w string) bool { return slices.Contains(placeholderWords, w) })
}

// isExample reports whether key is one that documentation shows.
func isExample(key string) bool {
	return example().MatchString(key) || slices.Contains(published, key[strings.LastIndexByte(key, '_')+1:])
}

// isOrdinary reports whether value is a word or a short name, which code may
// well hold by chance. A longer phrase is taken for a passphrase.
func isOrdinary(value string) bool {
	const mostWords = 3
	words := lists.Filter(wordsOf(value), func(w string) bool { return len(w) > 2 })
	return len(words) > 0 && len(words) <= mostWords
}

// wordsOf returns the words of a phrase or an identifier in lower case, or nil
// if value is anything else. One of them may be an abbreviation, such as "db".
func wordsOf(value string) []string {
	if !phrase().MatchString(value) {
		return nil
	}
	words := lists.Map(word().FindAllString(value, -1), strings.ToLower)
	odd := lists.Filter(words, func(w string) bool { return !readable(w) })
	if len(odd) > 1 || len(odd) == 1 && len(odd[0]) > 3 {
		return nil
	}
	return words
}

// followers holds, for each of a to z, the letters that commonly follow it in English.
// Half of all pairs are missing, so few random strings have only these.
var followers = [26]string{
	"bcdfgiklmnprstuvwxyz", "abeijlorstuy", "aceghiklorstuy", "adegijlmorsuvy", "abcdefghiklmnopqrstuvwxy",
	"aefilorstuy", "aeghilmnorsuy", "aeimnortuy", "abcdefgklmnopqrstvxz", "aeosu", "aeilnsuy", "acdefiklopstuvy",
	"abeilmopsuy", "acdefghiklmnopstuvy", "abcdefgijklmnoprstuvwxy", "adehiloprstuy", "u", "abcdefgiklmnoprstuvy",
	"acehiklmnopqstuwy", "acefhilmoprstuwy", "abcdefgilmnoprst", "aeio", "aehilnors", "aceipty", "acelimnopstw", "aeio",
}

// readable reports whether w, which is in lower case, is spelt as a word might be.
// A compound may have a rare pair of letters at its seam, as "background" does.
func readable(w string) bool {
	const longest = 20
	rare := 0
	for i := 1; i < len(w); i++ {
		if strings.IndexByte(followers[w[i-1]-'a'], w[i]) < 0 {
			rare++
		}
	}
	compound := rare == 1 && 6 <= len(w) && len(w) <= 12
	return compound || rare == 0 && 1 < len(w) && len(w) <= longest
}
