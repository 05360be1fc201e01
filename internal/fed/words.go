package fed

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/privacy/mask"
	"github.com/consort-fl/consort/internal/tensor"
)

// A masked summand is a vector of words: its terms in order, and then a 1, whose total shows that the masks have cancelled.

// layout is what the words depend on, beside the summand's lengths.
type layout struct {
	sites    int
	hasMeans bool
}

func layoutOf(j *job.Job, sites int) layout { return layout{sites, j.HasTrainer()} }

func terms[T any](summand *T, visit func(term any) error) error {
	v := reflect.ValueOf(summand).Elem()
	return eachTerm(v, v, func(term, _ any) error { return visit(term) })
}

func (l layout) words(term any) int {
	switch term := term.(type) {
	case *float64:
		return mask.Limbs(1)
	case *[]float64:
		return mask.Limbs(len(*term)) * len(*term)
	case *metric.Means:
		if !l.hasMeans {
			return 0
		}
		return mask.TableWords(meanWords)
	}
	return termLength(term)
}

func wordsIn[T any](summand *T, l layout) int {
	length := 1
	_ = terms(summand, func(term any) error {
		length += l.words(term)
		return nil
	})
	return length
}

// meanWords holds a trainer's metric: its rows, and its sum.
var meanWords = 1 + mask.Limbs(1)

// toWords writes a summand, and adds to names those of its metric.Means.
func toWords[T any](words []int64, summand *T, l layout, names map[string]bool) error {
	words[len(words)-1] = 1
	return terms(summand, func(term any) (err error) {
		into := words[:l.words(term)]
		switch words = words[len(into):]; term := term.(type) {
		case *int64:
			into[0] = *term
		case *[]int64:
			copy(into, *term)
		case *float64:
			return mask.FromFloat64(into, []float64{*term})
		case *[]float64:
			return mask.FromFloat64(into, *term)
		case *[]float32:
			return mask.FromFloat32(into, *term, l.sites)
		case *tensor.Quantized:
			return mask.FromFloat32(into, term.Values, l.sites)
		case *tensor.Packed:
			clear(into)
			term.AddTo(into)
		case *tensor.Counts:
			clear(into)
			for i, cell := range term.Cells {
				into[cell] = term.Values[i]
			}
		case *metric.Means:
			clear(into)
			for _, name := range slices.Sorted(maps.Keys(*term)) {
				entry := make([]int64, meanWords)
				entry[0], names[name] = (*term)[name].Rows, true
				err = errors.Join(err, mask.FromFloat64(entry[1:], []float64{(*term)[name].Sum}))
				mask.AddToTable(into, name, entry)
			}
		default:
			panic(fmt.Sprintf("fed: a %T cannot be masked", term))
		}
		return err
	})
}

// addWords adds the unmasked sum of some sites' words to a total.
func addWords[T any](total *T, words []int64, l layout, names []string, added int) error {
	if words[len(words)-1] != int64(added) {
		return errors.New("they do not cancel")
	}
	return terms(total, func(term any) error {
		from := words[:l.words(term)]
		switch words = words[len(from):]; term := term.(type) {
		case *int64:
			*term += from[0]
		case *[]int64:
			kernel.AddWords(*term, from)
		case *float64:
			*term += mask.ToFloat64(from)
		case *[]float64:
			for i, limbs := 0, mask.Limbs(len(*term)); i < len(*term); i++ {
				(*term)[i] += mask.ToFloat64(from[i*limbs:][:limbs])
			}
		case *[]float32:
			mask.AddFloat32(*term, from)
		case *tensor.Quantized:
			mask.AddFloat32(term.Values, from)
		case *tensor.Packed:
			kernel.AddWords(term.Values, from)
		case *tensor.Counts:
			counts := tensor.Counts{Length: term.Length}
			for cell, count := range from {
				if count != 0 {
					counts.Cells, counts.Values = append(counts.Cells, int64(cell)), append(counts.Values, count)
				}
			}
			term.Add(&counts)
		case *metric.Means:
			for name, entry := range mask.ReadTable(from, names) {
				if entry[0] != 0 { // else it is of another term
					term.Add(metric.Means{name: {Sum: mask.ToFloat64(entry[1:]), Rows: entry[0]}})
				}
			}
		}
		return nil
	})
}

// publicFields lists a summand's row counts, which are tagged mask:"public".
func publicFields(summand any) (fields []*int64) {
	v := reflect.ValueOf(summand).Elem()
	for i := range v.NumField() {
		if field := v.Field(i); v.Type().Field(i).Tag.Get("mask") == "public" {
			fields = append(fields, field.Addr().Interface().(*int64))
		} else if field.Kind() == reflect.Struct {
			fields = append(fields, publicFields(field.Addr().Interface())...)
		}
	}
	return fields
}
