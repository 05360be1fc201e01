// Package tensor holds named tensors over flat buffers, and stores them as safetensors.
package tensor

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/parallel"
)

// Element is a type that a tensor can hold.
type Element interface {
	float32 | float64 | int32 | int64 | uint32
}

// Type is an element type, spelt as in safetensors.
type Type string

// The element types.
const (
	Float32 Type = "F32"
	Float64 Type = "F64"
	Int32   Type = "I32"
	Int64   Type = "I64"
	Uint32  Type = "U32"

	// Only a Python trainer's tensors have these.
	Float16  Type = "F16"
	BFloat16 Type = "BF16"
	Bool     Type = "BOOL"
	Int8     Type = "I8"
	Int16    Type = "I16"
	Uint8    Type = "U8"
	Uint16   Type = "U16"
	Uint64   Type = "U64"
)

// Tensor is a named array. Its data is little-endian and aligned for its type.
type Tensor struct {
	Name  string
	Type  Type
	Shape []int
	Data  []byte
}

func init() {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		panic("tensor: values are stored as they lie in memory, which needs a little-endian processor")
	}
}

func typeOf[T Element]() Type {
	switch any(T(0)).(type) {
	case float32:
		return Float32
	case float64:
		return Float64
	case int32:
		return Int32
	case uint32:
		return Uint32
	}
	return Int64
}

// Of wraps values without copying them. With no shape it is a vector.
func Of[T Element](name string, values []T, shape ...int) Tensor {
	if shape == nil {
		shape = []int{len(values)}
	}
	return Tensor{Name: name, Type: typeOf[T](), Shape: shape, Data: Bytes(values)}
}

// Sized gives a scratch vector a length. Its content is arbitrary.
func Sized[T any](spare []T, length int) []T { return slices.Grow(spare[:0], length)[:length] }

// Bytes views the memory of some values.
func Bytes[T Element](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}

// Cast views the bits of some values as another type of their size.
func Cast[To, From float32 | uint32](values []From) []To {
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(values))), len(values))
}

// Values returns a tensor's elements without copying them.
func Values[T Element](t Tensor) ([]T, error) {
	if want := typeOf[T](); t.Type != want {
		return nil, fmt.Errorf("tensor %q holds %s, not %s", t.Name, t.Type, want)
	}
	if len(t.Data) == 0 {
		return nil, nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(t.Data))), len(t.Data)/t.Type.Width()), nil
}

// Clone returns a tensor with its own aligned copy of the data.
func (t Tensor) Clone() Tensor {
	if t.Data = slices.Clone(t.Data); !t.isAligned() { // nearly always it is, and its memory has not been cleared first
		t.Data = append(Bytes(make([]int64, len(t.Data)/8+1))[:0], t.Data...)
	}
	return t
}

func (t Tensor) isAligned() bool {
	return uintptr(unsafe.Pointer(unsafe.SliceData(t.Data)))%uintptr(max(1, t.Type.Width())) == 0
}

// Finite reports whether the tensor holds no NaN and no infinity. It looks only at F32 and F64; Widen checks the others.
func (t Tensor) Finite() bool {
	switch t.Type {
	case Float32:
		values, _ := Values[float32](t)
		var spoilt atomic.Bool
		parallel.Pass(len(values), func(from, to int) { spoilt.CompareAndSwap(false, !kernel.Finite(values[from:to])) })
		return !spoilt.Load()
	case Float64:
		values, _ := Values[float64](t)
		return !slices.ContainsFunc(values, func(v float64) bool { return v*0 != 0 })
	}
	return true
}

// Size is the number of elements in a shape.
func Size(shape []int) int {
	size := 1
	for _, length := range shape {
		size *= length
	}
	return size
}
