package data

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
)

// ColumnProfile is what an Inspection says of one column.
type ColumnProfile struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Holds   string `json:"holds,omitempty"`   // "dates" or "truth values", which become numbers
	Decimal string `json:"decimal,omitempty"` // only if that is a comma
	Missing int    `json:"missing"`

	Min      *float64   `json:"min,omitempty"`
	Max      *float64   `json:"max,omitempty"`
	Distinct int        `json:"distinct,omitempty"` // categories
	Top      []TopValue `json:"top,omitempty"`

	Doubt Doubt `json:"-"`
	// Variety is at least how many categories or whole numbers it has, and Repeats says that one was seen twice.
	Variety int  `json:"-"`
	Repeats bool `json:"-"`
}

// Doubt is a reason not to take a column as it is. It follows the column's name.
type Doubt string

// The doubts.
const (
	Unreadable Doubt = "cannot be read"
	Empty      Doubt = "is empty"
	Constant   Doubt = "is constant: it has only one value"
	LikelyID   Doubt = "looks like an id; leave it out with data.drop or, if it names a person, set data.group to it"
	LikelyCode Doubt = "has numbers with leading zeros; if they are codes, list it in data.categorical"
	TooPrecise Doubt = "has more digits than the seven that are kept; subtract a constant from it"
)

// TopValue is one of a column's commonest categories.
type TopValue struct {
	Value string `json:"value"`
	Rows  int64  `json:"rows"`
}

// What a profile's Type and Holds can be.
const (
	numberType   = "number"
	categoryType = "category"
	nestedType   = "nested"
	HoldsDates   = "dates"
	holdsTruths  = "truth values"
)

// watched is a column's numbers, before they are rounded to float32.
type watched struct {
	*columnBuilder
	mark             byte
	count            int
	least, most      float64
	isWhole, repeats bool
	isPadded         bool             // with zeros in front
	seen             map[float64]bool // the first few thousand
}

func (w *watched) add(value float64) {
	const mostSeen = 5000
	if w.count++; w.count == 1 {
		w.least, w.most = value, value
	}
	if value < w.least {
		w.least = value
	} else if value > w.most {
		w.most = value
	}
	if w.isWhole = w.isWhole && value == math.Trunc(value); w.isWhole && w.count <= mostSeen {
		w.repeats, w.seen[value] = w.repeats || w.seen[value], true
	}
}

func (w *watched) profile(c *Column, rows int) ColumnProfile {
	p := ColumnProfile{Name: c.Name, Type: numberType, Missing: rows - w.count - w.words()}
	if c.Categorical {
		counts := make([]int64, len(c.Values))
		p.Type, p.Missing = categoryType, 0
		for _, code := range c.Codes {
			if code == missingCode {
				p.Missing++
			} else {
				counts[code]++
			}
		}
		p.addTop(c.Values, counts)
		p.Variety, p.Repeats = p.Distinct, p.Distinct < rows-p.Missing
		if only, some := c.holdsTruths(); only && some {
			p.Type, p.Holds, p.Missing = numberType, holdsTruths, len(slices.DeleteFunc(c.asNumbers().Numbers, func(v float32) bool { return !isMissing(v) }))
		}
		return p
	}
	if w.count > 0 {
		p.Min, p.Max = sureDigits(w.least), sureDigits(w.most)
	}
	if w.isWhole {
		p.Variety, p.Repeats = len(w.seen), w.repeats
	}
	if c.Date {
		p.Holds = HoldsDates
	} else if w.mark == comma && !w.isWhole {
		p.Decimal = "comma"
	}
	return p
}

// sureDigits drops those that roughNumber may have wrong.
func sureDigits(value float64) *float64 {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', exactDigits, 64), 64)
	return &value
}

func (p *ColumnProfile) addTop(values []Value, rows []int64) {
	const mostShown = 10
	for code, value := range values {
		p.Top = append(p.Top, TopValue{value.Text, rows[code]})
	}
	slices.SortStableFunc(p.Top, func(a, b TopValue) int { return cmp.Compare(b.Rows, a.Rows) })
	p.Distinct, p.Top = len(values), slices.Clone(p.Top[:min(len(values), mostShown)])
}

var padded = regexp.MustCompile(`^0\d+$`)

var idName = regexp.MustCompile(`(?i:(^|[ _.-])(id|uuid|guid|mrn|nr|nbr|pid|u?subjid)$|^id[ _.-]|#$)|[a-z](Id|ID)$`)

func (w *watched) doubt(p *ColumnProfile, rows int) Doubt {
	const enoughRows = 20 // for a lack of repeats to mean something
	filled := rows - p.Missing
	mayCount := p.Min != nil && w.isWhole && p.Holds == ""
	isUnique := filled >= enoughRows && (10*p.Distinct > 9*filled || mayCount && !w.repeats && (w.most-w.least < 2*float64(filled) || w.least >= 1e6 || filled > 1000))
	switch {
	case filled == 0:
		return Empty
	case rows > 1 && (p.Distinct == 1 || p.Min != nil && w.least == w.most):
		return Constant
	case isUnique, idName.MatchString(p.Name) && (p.Distinct > 2 || mayCount && w.most-w.least > 1):
		return LikelyID
	case mayCount && w.isPadded:
		return LikelyCode
	case mayCount && max(-w.least, w.most) > 1<<24 && w.most-w.least < max(-w.least, w.most)/1000:
		return TooPrecise
	}
	return ""
}
