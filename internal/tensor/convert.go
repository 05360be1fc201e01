package tensor

import (
	"errors"
	"math"
	"slices"
	"unsafe"

	"github.com/x448/float16"

	"github.com/consort-fl/consort/internal/kernel"
)

// MaxExactInteger is the size up to which a float32 holds every integer.
const MaxExactInteger = 1 << 24

// codec converts between a type's bytes, which are aligned, and the float32 in which all models are trained.
type codec struct {
	width  int
	widen  func(to []float32, from []byte) (exact bool)
	narrow func(to []byte, from []float32)
}

var codecs = map[Type]codec{
	Float32:  {width: 4},
	Float64:  floats(func(v float64) float32 { return float32(v) }, func(v float32) float64 { return float64(v) }),
	Float16:  floats(float16.Float16.Float32, func(v float32) float16.Float16 { return float16.Fromfloat32(within(v, 65504)) }),
	BFloat16: floats(func(v uint16) float32 { return math.Float32frombits(uint32(v) << 16) }, toBFloat16),
	Int8:     integers[int8](math.MinInt8, math.MaxInt8),
	Int16:    integers[int16](math.MinInt16, math.MaxInt16),
	Int32:    integers[int32](-MaxExactInteger, MaxExactInteger),
	Int64:    integers[int64](-MaxExactInteger, MaxExactInteger),
	Bool:     integers[uint8](0, 1),
	Uint8:    integers[uint8](0, math.MaxUint8),
	Uint16:   integers[uint16](0, math.MaxUint16),
	Uint32:   integers[uint32](0, MaxExactInteger),
	Uint64:   integers[uint64](0, MaxExactInteger),
}

func within(v, limit float32) float32 { return min(max(v, -limit), limit) }

// toBFloat16 rounds to the nearest, and ties to even.
func toBFloat16(v float32) uint16 {
	bits := math.Float32bits(within(v, 0x1.fep127))
	return uint16((bits + 0x7fff + bits>>16&1) >> 16)
}

func view[T any](content []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(content))), len(content)/int(unsafe.Sizeof(*new(T))))
}

func floats[T any](widen func(T) float32, narrow func(float32) T) codec {
	return codec{
		width: int(unsafe.Sizeof(*new(T))),
		widen: func(to []float32, from []byte) bool {
			for i, v := range view[T](from) {
				to[i] = widen(v)
			}
			return true
		},
		narrow: func(to []byte, from []float32) {
			for i, values := 0, view[T](to); i < len(from); i++ {
				values[i] = narrow(from[i])
			}
		},
	}
}

func integers[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64](least, most T) codec {
	c := floats(func(v T) float32 { return float32(v) }, func(v float32) T {
		return T(min(max(math.RoundToEven(float64(v)), float64(least)), float64(most)))
	})
	convert := c.widen
	c.widen = func(to []float32, from []byte) bool {
		return convert(to, from) && !slices.ContainsFunc(view[T](from), func(v T) bool { return v < least || v > most })
	}
	return c
}

// Width is the bytes of one element, or 0 for a type that is not known.
func (t Type) Width() int { return codecs[t].width }

// IsFloat reports whether the type holds fractions.
func (t Type) IsFloat() bool { return t == Float32 || t == Float64 || t == Float16 || t == BFloat16 }

// ErrNotFinite is an error of Widen.
var ErrNotFinite = errors.New("holds a NaN or an infinity")

// Widen sets a vector to the values that some aligned bytes of a type hold. Its error follows a tensor's name.
func Widen(to []float32, t Type, from []byte) error {
	if t != Float32 && !codecs[t].widen(to, from) {
		return errors.New("holds an integer past 16,777,216, which averaging in float32 would change; do not share it")
	}
	if t == Float32 && unsafe.SliceData(from) != unsafe.SliceData(Bytes(to)) {
		copy(Bytes(to), from)
	}
	if !kernel.Finite(to) {
		return ErrNotFinite
	}
	return nil
}

// Room returns bytes for a vector's values in a type. For float32 they are the vector's own, so that nothing is copied.
func Room(vector []float32, t Type) []byte {
	if t == Float32 {
		return Bytes(vector)
	}
	size := len(vector) * t.Width()
	return Bytes(make([]int64, size/8+1))[:size]
}

// Narrow returns a vector's nearest values in a type, in its Room.
func Narrow(from []float32, t Type) []byte {
	to := Room(from, t)
	if t != Float32 {
		codecs[t].narrow(to, from)
	}
	return to
}
