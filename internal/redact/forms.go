package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// Anything shorter than these would turn up in innocent text.
const (
	minSecret = 8
	minLine   = 16
)

// forms lists the ways in which secret may appear. None spans lines, which
// lets a stream pass each line on at once.
func forms(secret string) []string {
	secret = strings.TrimSpace(secret)
	if len(secret) < minSecret {
		return nil
	}
	query := url.QueryEscape(secret)
	all := []string{
		secret, jsonEscape(secret, true), jsonEscape(secret, false),
		query, strings.ReplaceAll(query, "+", "%20"), url.PathEscape(secret), url.User(secret).String(),
	}
	all = append(all, base64Forms(secret, base64.StdEncoding)...)
	all = append(all, base64Forms(secret, base64.RawURLEncoding)...)
	for line := range strings.Lines(secret) {
		// Every key and certificate has the same first and last line.
		line = strings.TrimSpace(line)
		if len(line) >= minLine && !strings.HasPrefix(line, "-----") {
			all = append(all, line)
		}
	}
	return slices.DeleteFunc(all, func(form string) bool { return strings.Contains(form, "\n") })
}

func jsonEscape(s string, html bool) string {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(html)
	_ = enc.Encode(s) // Any string encodes.
	return strings.TrimSuffix(strings.TrimPrefix(b.String(), `"`), "\"\n")
}

// base64Forms encodes secret alone, and as it appears within longer data such
// as "user:secret": at each of three alignments, without the characters that
// also depend on its neighbours.
func base64Forms(secret string, enc *base64.Encoding) []string {
	all := []string{enc.EncodeToString([]byte(secret))}
	for shift := range 3 {
		data := append(make([]byte, shift), secret...)
		all = append(all, enc.EncodeToString(data)[(shift*8+5)/6:len(data)*8/6])
	}
	return all
}
