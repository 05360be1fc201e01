package tensor

import (
	"errors"
	"fmt"
	"os"
)

// Spill keeps vectors of one length in a temporary file, for work that needs
// them all, such as a median, in memory that does not grow with their number.
type Spill struct {
	file          *os.File
	unlinked      bool
	length, count int
	blockFloats   int
}

// NewSpill opens an empty spill for vectors of the given length.
func NewSpill(length int) (*Spill, error) {
	file, err := os.CreateTemp("", "consort-spill-")
	if err != nil {
		return nil, fmt.Errorf("making a temporary file: %w", err)
	}
	// Where the system allows it, unlinking now means that a kill leaves nothing behind.
	return &Spill{file: file, unlinked: os.Remove(file.Name()) == nil, length: length, blockFloats: 2 << 20}, nil
}

// Append stores a vector.
func (s *Spill) Append(vector []float32) error {
	s.count++
	_, err := s.file.Write(Bytes(vector[:s.length]))
	return err
}

// Columns calls visit with each index and every vector's element there. visit may reorder them.
func (s *Spill) Columns(visit func(index int, column []float32)) error {
	width := min(s.length, max(1, s.blockFloats/max(1, s.count)))
	block, column := make([]float32, width*s.count), make([]float32, s.count)
	for first := 0; first < s.length; first += width {
		n := min(width, s.length-first)
		for v := range s.count {
			if _, err := s.file.ReadAt(Bytes(block[v*width:][:n]), 4*(int64(v)*int64(s.length)+int64(first))); err != nil {
				return err
			}
		}
		for i := range n {
			for v := range column {
				column[v] = block[v*width+i]
			}
			visit(first+i, column)
		}
	}
	return nil
}

// Close deletes the file.
func (s *Spill) Close() error {
	err := s.file.Close()
	if !s.unlinked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}
