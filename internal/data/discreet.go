package data

import (
	"github.com/consort-fl/consort/internal/fault"
)

// withheld stands for a cell's text in a message that may leave its site.
const withheld = "(withheld)"

// quoteCell is the only way for a cell's text into a message.
func quoteCell(text string, discreet bool) string {
	if discreet {
		return withheld
	}
	return fault.Quote(text)
}

// aboutNames guards advice that lists a file's column names, which are cells if its first row is no header after all.
func (a *assembler) aboutNames(advice string) string {
	if a.options.Discreet {
		return `the site's operator sees the file's columns with "consort site check"`
	}
	return advice
}
