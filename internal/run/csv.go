package run

import (
	"strconv"
	"strings"
)

// TextCell returns a user's text as a CSV cell that a spreadsheet will not run as a formula.
// Numbers, and a sign on its own, are no formulas.
func TextCell(text string) string {
	if _, err := strconv.ParseFloat(text, 64); err != nil && len(text) > 1 && strings.ContainsAny(text[:1], "=+-@\t\r") {
		return "'" + text
	}
	return text
}
