package fed_test

import (
	"bytes"
	"errors"
	"math"
	"testing"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/tensor"
)

type Embedded struct {
	Wide []float64 `json:"wide"`
}

type nested struct {
	Embedded
	Name    string        `json:"name"`
	Inner   *vector       `json:"inner"`
	Absent  *vector       `json:"absent"`
	Any     any           `json:"any"`
	Counts  tensor.Counts `json:"counts"`
	InLists []vector      `json:"in_lists"`
}

func newNested() *nested {
	return &nested{
		Embedded: Embedded{[]float64{0.1, 1e300}}, Name: "x", Inner: &vector{Values: []float32{1, 2, 3}, Count: math.MaxInt64},
		Any: &vector{Values: []float32{4}}, Counts: tensor.Tally(9, []int64{3, 3, 5}), InLists: []vector{{Values: []float32{0.1}}},
	}
}

func TestMessageRoundTrip(t *testing.T) {
	value := newNested()
	message := mustEncode(t, value)
	expect(t, "the encoded value", value, newNested())
	expect(t, "size", message.Size(), int64(len(message.Bytes())))

	file, err := tensor.Parse(message.Bytes())
	var names []string
	for _, tensor := range file.Tensors {
		names = append(names, tensor.Name)
	}
	expect(t, "tensors", names, []string{"wide", "counts.cells", "counts.values", "inner.values", "any.values"})

	parsed, parseErr := fed.ParseMessage(message.Bytes())
	if err := errors.Join(err, parseErr); err != nil {
		t.Fatal(err)
	}
	decoded := &nested{Any: &vector{}}
	if err := parsed.Decode(decoded); err != nil {
		t.Fatal(err)
	}
	expect(t, "decoded", decoded, value)
	expect(t, "hash", parsed.Hash(), message.Hash())
}

func TestNewerMessageIsRefusedByName(t *testing.T) {
	content := bytes.Replace(mustEncode(t, newNested()).Bytes(), []byte(`"consort.message":"1"`), []byte(`"consort.message":"9"`), 1)
	_, err := fed.ParseMessage(content)
	if !errors.Is(err, fault.ErrInput) || !bytes.Contains([]byte(err.Error()), []byte("format 9")) {
		t.Errorf("got %v", err)
	}
}

func TestAddSumsEveryKindOfTerm(t *testing.T) {
	type summand struct {
		Embedded
		Vector vector
		Loss   float64
		Whole  []int64
		Counts tensor.Counts
	}
	total := &summand{Embedded{[]float64{1}}, vector{[]float32{2}, 3}, 4, []int64{5}, tensor.Tally(9, []int64{6})}
	fed.Add(total, &summand{Embedded{[]float64{10}}, vector{[]float32{20}, 30}, 40, []int64{50}, tensor.Tally(9, []int64{2, 6})})
	expect(t, "total", total, &summand{Embedded{[]float64{11}}, vector{[]float32{22}, 33}, 44, []int64{55}, tensor.Tally(9, []int64{2, 6, 6})})
}
