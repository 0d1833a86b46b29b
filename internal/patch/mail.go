package patch

import (
	"encoding/base64"
	"fmt"
	"mime"
	"net/mail"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"remit/internal/change"
)

// A Mail is one commit in the format of git format-patch. That command cannot be used here, because
// the commit does not exist.
type Mail struct {
	Author mail.Address
	Date   time.Time
	change.Message
	Stat, Patch string
}

// String returns the mail.
func (m Mail) String() string {
	body := m.Body + "\n---\n" + m.Stat + "\n" + m.Patch
	encoding := "8bit"
	// Git drops carriage returns from a plain message.
	if strings.ContainsAny(body, "\r\x00") || !utf8.ValidString(body) {
		encoding, body = "base64", base64Lines(body)
	}
	return fmt.Sprintf(`From %040d Mon Sep 17 00:00:00 2001
From: %s
Date: %s
Subject: [PATCH] %s
MIME-Version: 1.0
Content-Type: text/plain; charset=UTF-8
Content-Transfer-Encoding: %s

%s`, 0, &m.Author, m.Date.Local().Format(time.RFC1123Z), mime.QEncoding.Encode("UTF-8", m.Subject), encoding, body)
}

func base64Lines(text string) string {
	const bytesPerLine = 57 // 76 characters, the most that MIME allows
	var lines []byte
	for chunk := range slices.Chunk([]byte(text), bytesPerLine) {
		lines = append(base64.StdEncoding.AppendEncode(lines, chunk), '\n')
	}
	return string(lines)
}
