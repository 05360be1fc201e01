package data

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
)

// manyValues is the number of distinct numbers past which they are a quantity, not a set of codes.
const manyValues = 20

var errWantsSurvey = errors.New("all rows must be seen before this one can be read")

// cell is one cell's text, and how to read it.
type cell struct {
	text []byte
	line int
	*notation
}

// columnBuilder fills one column, and gathers the evidence for its type.
type columnBuilder struct {
	*Column
	file       string
	at         int
	declared   bool     // the job or model fixes the type
	feature    *Feature // the model's, if it does
	isLabel    bool
	listed     map[string]bool // the job's categories, which may include NA
	discreet   bool
	transforms []job.Transform

	missingKeys    map[string]bool
	missingNumbers []float64
	bySpelling     [2]map[string]int32 // of text, and of stored numbers
	byKey          map[string]int32
	kinds          []cellKind // of each value

	cells       [kindCount]int
	first       [kindCount]Value // of each kind that needs a message
	gaps        int              // cells that stand for no number
	firstGap    Value
	twin        Value // a second spelling of the number in its Key
	hasNonTruth bool  // among its words

	quickMark byte // once a plain number needs no more than storing
	watch     *watched
}

func newColumnBuilder(file, name string, at int, missing []string) *columnBuilder {
	b := &columnBuilder{Column: &Column{Name: name}, file: file, at: at, missingKeys: keySet(missing, ValueKey)}
	for key := range b.missingKeys {
		if value, kind := plainNotation.read(key); kind <= dateCell {
			b.missingNumbers = append(b.missingNumbers, value)
		}
	}
	return b
}

func (b *columnBuilder) declare(categorical bool) { b.declared, b.Categorical = true, categorical }

func (b *columnBuilder) errorf(line int, format string, args ...any) error {
	return fault.Input("%s:%d: column %s %s", b.file, line, fault.Quote(b.Name), fmt.Sprintf(format, args...))
}

func (b *columnBuilder) quote(cell string) string { return quoteCell(cell, b.discreet) }

func (b *columnBuilder) isMissingKey(key string) bool {
	return meansMissing(key) && !b.listed[key] || b.missingKeys[key]
}

func (b *columnBuilder) add(c cell) error {
	if b.Categorical {
		_, err := b.addCategory(c)
		return err
	}
	if value, ok := c.number(c.text); ok {
		return b.addNumber(value, numberCell, c)
	}
	if len(c.text) == 0 {
		return b.addMissing()
	}
	text := cleanText(c.text)
	v := Value{Key: nameKey(text), Text: text, Line: c.line}
	value, kind := c.read(v.Key)
	switch {
	case b.isMissingKey(v.Key):
	case kind <= dateCell:
		return b.addNumber(value, kind, c)
	case c.wantsSurvey(kind):
		return errWantsSurvey
	case standsForNoNumber(v.Key):
		if b.gaps++; b.firstGap.Line == 0 {
			b.firstGap = v
		}
	case b.feature != nil && b.feature.Boolean && isTruth(v.Key):
		return b.addNumber(float64(truths[v.Key]), numberCell, c)
	case !b.declared && b.quantities()+b.gaps+b.words() == 0:
		b.Categorical, b.Codes, b.Numbers = true, slices.Repeat([]int32{missingCode}, len(b.Numbers)), nil
		return b.add(c)
	default:
		b.meet(v, kind)
		if b.cells[kind]++; b.declared {
			return b.unreadError()
		}
	}
	return b.addMissing()
}

func (b *columnBuilder) addMissing() error {
	b.Numbers = append(b.Numbers, float32(math.NaN()))
	return nil
}

func (b *columnBuilder) addNumber(value float64, kind cellKind, c cell) error {
	if slices.Contains(b.missingNumbers, value) {
		return b.addMissing()
	}
	for _, t := range b.transforms {
		if !t.Takes(value) {
			return b.errorf(c.line, "holds %s, but log1p needs numbers above -1; clip it first, or list the value in data.missing", b.quote(string(c.text)))
		}
		value = t.Apply(value)
	}
	if math.Abs(value) > math.MaxFloat32 {
		return b.errorf(c.line, "holds %s, beyond the limit of 3.4e38; correct it, or list the value in data.missing", b.quote(string(c.text)))
	}
	if b.cells[kind] == 0 {
		b.first[kind], b.Date = Value{Text: cleanText(c.text), Line: c.line}, kind == dateCell
		if f := b.feature; f != nil && f.Date != b.Date {
			return b.errorf(c.line, "holds %s, but in training it held %s; %s", b.quote(b.first[kind].Text),
				map[bool]string{true: "dates", false: "numbers"}[f.Date], map[bool]string{true: asDates, false: "give it as it was then"}[f.Date])
		}
	}
	if b.cells[kind]++; b.watch != nil {
		b.watch.add(value)
	}
	b.Numbers = append(b.Numbers, float32(value))
	return nil
}

const asDates = "write every date as one, such as 2026-04-03"

// meet notes a value that is not stored as a number.
func (b *columnBuilder) meet(v Value, kind cellKind) {
	if b.first[kind].Line == 0 {
		b.first[kind] = v
	}
	b.hasNonTruth = b.hasNonTruth || !isTruth(v.Key) && !standsForNoNumber(v.Key)
}

// code returns the code of a cell's category, which it adds if new.
func (b *columnBuilder) code(c cell) (int32, error) {
	if b.byKey == nil {
		b.bySpelling, b.byKey = [2]map[string]int32{{}, {}}, map[string]int32{}
	}
	bySpelling := b.bySpelling[0]
	if c.notation == plainNotation {
		bySpelling = b.bySpelling[1]
	}
	if code, ok := bySpelling[string(c.text)]; ok {
		return code, nil
	}
	if len(c.text) > MaxCellBytes {
		return 0, b.errorf(c.line, "holds a cell past the limit of %d kB; leave the column out with data.drop", MaxCellBytes>>10)
	}
	text := cleanText(c.text)
	key, kind := c.key(text)
	if !b.isLabel {
		key = ValueKey(text)
	}
	code, known := b.byKey[key]
	switch {
	case b.isMissingKey(key) || b.missingKeys[nameKey(text)]:
		code = missingCode
	case c.wantsSurvey(kind) && (b.isLabel || !b.declared):
		return 0, errWantsSurvey
	case known && b.twin.Line == 0 && kind == numberCell && codeSpelling(text) != codeSpelling(b.Values[code].Text):
		b.twin = Value{Text: text, Line: c.line, Key: b.Values[code].Text}
	case !known:
		value := Value{Key: key, Text: text, Line: c.line}
		code = int32(len(b.Values))
		b.byKey[key], b.Values, b.kinds = code, append(b.Values, value), append(b.kinds, kind)
		b.meet(value, kind)
	}
	if len(bySpelling) < MaxCategories { // only a cache: a column of identifiers would double its memory
		bySpelling[string(c.text)] = code
	}
	return code, nil
}

// codeSpelling drops what programs do to any number. What remains, as in 250.10 or 038.9, may tell two codes apart.
func codeSpelling(text string) string {
	text = strings.TrimPrefix(strings.ReplaceAll(nameKey(text), ",", "."), "+")
	if whole, decimals, _ := strings.Cut(text, "."); strings.Trim(decimals, "0") == "" {
		return whole
	}
	return text
}

func (b *columnBuilder) addCategory(c cell) (int32, error) {
	code, err := b.code(c)
	if b.Codes = append(b.Codes, code); err == nil && code != missingCode {
		b.cells[b.kinds[code]]++
	}
	return code, err
}

// take returns the rows so far, and starts anew.
func (b *columnBuilder) take() *Column {
	taken := b.Column
	b.Column, b.byKey, b.kinds = &Column{Name: b.Name, Categorical: b.Categorical, Date: b.Date}, nil, nil
	taken.Numbers, taken.Codes = fitted(taken.Numbers), fitted(taken.Codes)
	return taken
}

func (b *columnBuilder) quantities() int { return b.cells[numberCell] + b.cells[dateCell] }

// words counts all cells that are neither missing, nor read as a number or a date.
func (b *columnBuilder) words() (count int) {
	for _, cells := range b.cells[wordCell:] {
		count += cells
	}
	return count
}

func (b *columnBuilder) mustBeReadAgain() bool {
	return !b.Categorical && !b.declared && (b.words() > 0 || b.gaps > 0 && b.quantities() == 0)
}

// check refuses a column that is numbers or dates at heart. Taking it for categories
// because of one stray word would spoil the model without a sign. A few codes
// with a common word among them, such as 1, 2, 3 and "more", are categories.
func (b *columnBuilder) check() error {
	numbers, words, distinctNumbers := b.quantities(), b.words(), 0
	for _, kind := range b.kinds {
		if kind <= dateCell {
			distinctNumbers++
		}
	}
	wordsAreRare := 9*words < numbers || words == 1 && numbers > 1
	isQuantity := distinctNumbers > manyValues && 9*numbers > words
	if words > 0 && !b.declared && !b.isTruths() && (words > 2*b.cells[wordCell] || wordsAreRare || isQuantity) {
		return b.unreadError()
	}
	if words == 0 && !b.Categorical && b.cells[numberCell] > 0 && b.cells[dateCell] > 0 {
		number, date := b.first[numberCell], b.first[dateCell]
		return b.errorf(number.Line, "holds the number %s, and in line %d the date %s; %s, or list the odd value in data.missing",
			b.quote(number.Text), date.Line, b.quote(date.Text), asDates)
	}
	return nil
}

func (b *columnBuilder) isTruths() bool {
	only, _ := b.holdsTruths()
	return only && !b.hasNonTruth
}

// firstUnread returns the first of the words.
func (b *columnBuilder) firstUnread() (word Value, kind cellKind) {
	for k := wordCell; k < kindCount; k++ {
		if v := b.first[k]; v.Line > 0 && (word.Line == 0 || v.Line < word.Line) {
			word, kind = v, k
		}
	}
	return word, kind
}

// setting says where one of job.Reading's keys can be given.
func setting(key, values string) string {
	return fmt.Sprintf("set %s to %s: under the data set in site.yaml, under data in the job, or with a command's --%s",
		key, values, map[string]string{"decimal": "decimal", "dates": "dates", "earliest_year": "earliest-year"}[key])
}

// unsettled is the error of a column that is sound, and only needs a setting.
type unsettled struct{ error }

func (e unsettled) Unwrap() error { return e.error }

func (b *columnBuilder) unreadError() error {
	word, kind := b.firstUnread()
	asCategories, held := ", or list the column in data.categorical", "numbers"
	ifCodes := "; if these are codes, list the column in data.categorical"
	if b.declared {
		asCategories, ifCodes = "", ""
	}
	if b.cells[dateCell] > b.cells[numberCell] || b.feature != nil && b.feature.Date {
		held = "dates"
	}
	problem := map[cellKind]string{
		dressedCell: "which is not a plain number; save numbers with a minus in front, and no quotes, currency or percent signs" + asCategories,
		openNumber: "in which the mark may set apart decimals or thousands, and the file does not show which; " +
			setting("decimal", "point or comma"),
		contraryNumber: "whose decimal mark is not that of the column's other numbers; correct it" + asCategories,
		openDate: "which is ambiguous, since no date in the file shows whether the day or the month comes first; " +
			setting("dates", "day_first, month_first or year_first") + ifCodes,
		contraryDate: "whose day and month are not in the order of the column's other dates; correct it" + asCategories,
		shortYear:    "a date without its century; save years in four digits, or " + setting("earliest_year", "the first that can be meant, such as 1940") + ifCodes,
	}[kind]
	if problem != "" {
		err := b.errorf(word.Line, "holds %s, %s", b.quote(word.Text), problem)
		if kind == openNumber || kind == openDate || kind == shortYear {
			return unsettled{err}
		}
		return err
	}
	return b.errorf(word.Line, "holds %s, but here the text %s; correct it, remove the line if it holds units or totals, "+
		"or list it in data.missing%s", held, b.quote(word.Text), asCategories)
}
