package libsvm

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"unsafe"

	"github.com/consort-fl/consort/internal/kernel"
)

// Rules say which rows are read, and what they may hold.
type Rules struct {
	Width      uint32 // the highest index that the job allows, or 0 for any
	Unlabelled bool   // a row needs no label, and any that it has is not read
	LabelsOnly bool   // no pair is read
	// Of Every lines, if set, only the one at Take is read.
	Every, Take int64
}

// Fault is what is wrong in a line.
type Fault struct {
	Line    int64  // counted from 0
	Word    string // the text at fault, if there is one
	Problem string // follows the word
	Err     error  // in place of both, if reading failed here
}

// Parser turns whole lines into rows. It keeps its memory from one text to the next.
type Parser struct {
	Rules
	Rows
	Places  []Place // of each row
	Blank   int     // rows left out for having no label
	Highest uint32  // index
}

// Place is where a row's line is in its text.
type Place struct{ Start, Line uint32 }

// Parse replaces the parser's rows by those of a text that ends with a line feed. firstLine counts the lines before it.
func (p *Parser) Parse(text []byte, firstLine int64) *Fault {
	p.Reset()
	p.Places, p.Blank, p.Highest = p.Places[:0], 0, 0
	hasReturns := bytes.IndexByte(text, '\r') >= 0
	for start, line := 0, uint32(0); start < len(text); line++ {
		end := start + bytes.IndexByte(text[start:], '\n') + 1
		if number := firstLine + int64(line); p.Every == 0 || number%p.Every == p.Take {
			if hasReturns && HasBareReturn(text[start:end]) { // or two rows would pass for one, or for a comment
				return &Fault{Line: number, Problem: "a line ends in a carriage return alone, unlike the file's first lines; give all lines the same end"}
			}
			rows := p.Len()
			if fault := p.parseLine(text, start); fault != nil {
				fault.Line = number
				return fault
			}
			if p.Len() > rows {
				p.Places = append(p.Places, Place{uint32(start), line})
			}
		}
		start = end
	}
	if len(p.Values) > 0 {
		p.FillValues()
	}
	return nil
}

// The kinds of byte.
const (
	wordByte = iota
	spaceByte
	lastByte // the row ends here
)

var kinds = [256]uint8{' ': spaceByte, '\t': spaceByte, '\r': spaceByte, '\n': lastByte, '#': lastByte}

var (
	byteOrderMark = []byte("\ufeff")
	queryPrefix   = []byte("qid:")
)

// FirstWord returns a line's label as it is spelt. Joining files leaves byte-order marks at the starts of lines.
func FirstWord(line []byte) (word, rest []byte) {
	if line[0] == byteOrderMark[0] {
		line = bytes.TrimPrefix(line, byteOrderMark)
	}
	return nextWord(line)
}

// nextWord returns no word at the row's end.
func nextWord(line []byte) (word, rest []byte) {
	start := 0
	for kinds[line[start]] == spaceByte {
		start++
	}
	end := start
	for kinds[line[end]] == wordByte {
		end++
	}
	return line[start:end], line[end:]
}

func (p *Parser) parseLine(text []byte, start int) *Fault {
	word, rest := FirstWord(text[start:])
	if len(word) == 0 {
		return nil
	}
	label, isNumber := parseNumber(word)
	switch lacksLabel := !isNumber && bytes.IndexByte(word, ':') >= 0; {
	case p.Unlabelled && lacksLabel:
		label, rest = 0, text[len(text)-len(rest)-len(word):]
	case p.Unlabelled && (isNumber || isPlaceholder(word) || isNumberList(word)):
		label = 0
	case lacksLabel:
		p.Blank++
		return nil
	case !isNumber && bytes.IndexByte(word, ',') >= 0:
		return &Fault{Word: string(word), Problem: "is not one label; give each row one, with a point as its decimal mark"}
	case !isNumber:
		return &Fault{Word: string(word), Problem: "is not a label, which is a finite number; correct it, or remove the line"}
	}
	if !p.LabelsOnly {
		if fault := p.parsePairs(text, len(text)-len(rest)); fault != nil {
			return fault
		}
	}
	p.Labels, p.Ends = append(p.Labels, label+0), append(p.Ends, uint32(len(p.Indices)))
	return nil
}

func (p *Parser) parsePairs(text []byte, at int) *Fault {
	first := len(p.Indices)
	for isOne := true; ; {
		if isOne { // then more of them are likely
			p.Indices, at = kernel.AppendOnes(p.Indices, text, at)
		}
		word, rest := nextWord(text[at:])
		if at = len(text) - len(rest); len(word) == 0 {
			break
		}
		index, value, problem := parsePair(word)
		if problem != "" && bytes.HasPrefix(word, queryPrefix) {
			continue
		} else if problem != "" {
			return &Fault{Word: string(word), Problem: problem}
		}
		if isOne = value == 1; !isOne {
			p.FillValues()
			p.Values = append(p.Values, value)
		}
		p.Indices = append(p.Indices, index)
	}
	highest := p.Highest
	for _, index := range p.Indices[first:] {
		highest = max(highest, index)
	}
	if p.Highest = highest; highest > p.Width && p.Width > 0 {
		return &Fault{Word: fmt.Sprint(highest), Problem: fmt.Sprintf("is an index past data.width, %d; raise that, or correct the line", p.Width)}
	}
	return nil
}

func parsePair(word []byte) (index uint32, value float32, problem string) {
	whole, digits := uint64(0), 0
	for ; digits < len(word) && word[digits]-'0' <= 9 && whole <= math.MaxUint32; digits++ {
		whole = 10*whole + uint64(word[digits]-'0')
	}
	if whole > math.MaxUint32 {
		return 0, 0, "has an index past the limit of 4294967295; hash the features into that range"
	}
	if digits == 0 || digits+1 >= len(word) || word[digits] != ':' {
		return 0, 0, "is not a pair of the form index:value; correct it or, if the file is cut off here, copy it again"
	}
	number, ok := parseNumber(word[digits+1:])
	if !ok {
		return 0, 0, "has a value that is not a finite number; correct it, with a point as the decimal mark, or leave a missing value out"
	}
	return uint32(whole), float32(number), ""
}

// parseNumber reads a decimal number that a float32 can hold.
func parseNumber(text []byte) (float64, bool) {
	const exactDigits = 15 // in a float64
	digits := text
	if digits[0] == '-' || digits[0] == '+' {
		digits = digits[1:]
	}
	mantissa, count, point := int64(0), 0, -1
	for _, c := range digits {
		switch {
		case c-'0' <= 9 && count < exactDigits:
			mantissa, count = 10*mantissa+int64(c-'0'), count+1
		case c == '.' && point < 0:
			point = count
		case c-'0' <= 9 || c|0x20 == 'e':
			value, err := strconv.ParseFloat(unsafe.String(&text[0], len(text)), 64)
			return value, err == nil && math.Abs(value) <= math.MaxFloat32 && bytes.IndexByte(text, '_') < 0
		default:
			return 0, false
		}
	}
	value := float64(mantissa)
	if point >= 0 {
		value /= math.Pow10(count - point)
	}
	if text[0] == '-' {
		value = -value
	}
	return value, count > 0
}

// isNumberList reports whether a word is a number, or several between commas.
func isNumberList(word []byte) bool {
	for item := range bytes.SplitSeq(word, []byte{','}) {
		if len(item) == 0 {
			return false
		} else if _, isNumber := parseNumber(item); !isNumber {
			return false
		}
	}
	return true
}

// isPlaceholder reports whether a word stands where a label is not known.
func isPlaceholder(word []byte) bool {
	return string(word) == "?" || bytes.EqualFold(word, []byte("NA")) || bytes.EqualFold(word, []byte("NaN"))
}
