package run

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// formula finds where a spreadsheet would see one start: at the front or, if it splits at semicolons or tabs, after one of those.
var formula = regexp.MustCompile(`(^|[;\t\r\n])([ "]*[-=+@＝＋－＠]|[\t\r])`)

// TextCell keeps a spreadsheet from running a user's text, by an apostrophe. Numbers stay as they are.
func TextCell(text string) string {
	if len(text) == 1 || !strings.ContainsAny(text, "-=+@\t\r＝＋－＠") {
		return text
	}
	if value, err := strconv.ParseFloat(text, 64); err == nil && !math.IsInf(value, 0) {
		return text
	}
	for formula.MatchString(text) { // one match may have taken the tab that begins the next
		text = formula.ReplaceAllString(text, "$1'$2")
	}
	return text
}

// AppendCells appends each text as a TextCell.
func AppendCells(cells []string, texts ...string) []string {
	for _, text := range texts {
		cells = append(cells, TextCell(text))
	}
	return cells
}
