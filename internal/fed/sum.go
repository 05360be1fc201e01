package fed

import (
	"fmt"
	"reflect"

	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/tensor"
)

// A summand is a struct of int64, float64, their slices, []float32, tensor.Counts,
// tensor.Packed and tensor.Quantized (in a total, with plain values) and further such structs. Its lengths depend on the task's input alone.
// Only a trainer's metric.Means have names of its own choosing.

// Add adds one summand to another of the same lengths.
func Add[T any](total, part *T) {
	_ = eachTerm(reflect.ValueOf(total).Elem(), reflect.ValueOf(part).Elem(), func(total, part any) error {
		switch total := total.(type) {
		case *int64:
			*total += *part.(*int64)
		case *float64:
			*total += *part.(*float64)
		case *[]int64:
			kernel.AddWords(*total, *part.(*[]int64))
		case *[]float64:
			addVector(*total, *part.(*[]float64))
		case *[]float32:
			kernel.AddScaled(*total, *part.(*[]float32), 1)
		case *metric.Means:
			total.Add(*part.(*metric.Means))
		case *tensor.Counts:
			total.Add(part.(*tensor.Counts))
		case *tensor.Quantized:
			part.(*tensor.Quantized).AddTo(total.Values, 1)
		case *tensor.Packed:
			part.(*tensor.Packed).AddTo(total.Values)
		default:
			panic(fmt.Sprintf("fed: a %T cannot be summed", total))
		}
		return nil
	})
}

func addVector(total, part []float64) {
	for i, v := range part[:len(total)] {
		total[i] += v
	}
}

// CheckSummand reports whether part can be added to total. It comes before Add, so that a bad update leaves no trace.
func CheckSummand[T any](total, part *T) error {
	return eachTerm(reflect.ValueOf(total).Elem(), reflect.ValueOf(part).Elem(), func(total, part any) error {
		if sparse, ok := part.(sparseTerm); ok && sparse.Check() != nil {
			return sparse.Check()
		}
		if want, got := termLength(total), termLength(part); want != got {
			return fmt.Errorf("it has %d values, not %d", got, want)
		}
		return nil
	})
}

// sparseTerm is a vector with an encoding of its own.
type sparseTerm interface {
	Len() int
	Check() error
}

func termLength(term any) int {
	if sparse, ok := term.(sparseTerm); ok {
		return sparse.Len()
	}
	if v := reflect.ValueOf(term).Elem(); v.Kind() == reflect.Slice {
		return v.Len()
	}
	return 1
}

// eachTerm visits pointers to the matching terms of two summands.
func eachTerm(total, part reflect.Value, visit func(total, part any) error) error {
	if _, sparse := reflect.TypeAssert[sparseTerm](total.Addr()); sparse || total.Kind() != reflect.Struct {
		return visit(total.Addr().Interface(), part.Addr().Interface())
	}
	for i := range total.NumField() {
		if err := eachTerm(total.Field(i), part.Field(i), visit); err != nil {
			return fmt.Errorf("%s: %w", total.Type().Field(i).Tag.Get("json"), err)
		}
	}
	return nil
}
