package tensor

// Layout names the parts of a model's one flat buffer. Parameters come first,
// so an optimizer is one loop over the front of it.
type Layout struct {
	Parts      []Part
	Parameters int // elements that gradients move
	Size       int // parameters, then buffers
}

// Part is one named tensor of a flat buffer.
type Part struct {
	Name   string
	Shape  []int
	Offset int
	Buffer bool // a running statistic, not a parameter
}

// In returns the part's elements within a flat buffer.
func (p *Part) In(flat []float32) []float32 {
	end := p.Offset + Size(p.Shape)
	return flat[p.Offset:end:end]
}

// Arrange gives each part its offset, and returns the layout.
func Arrange(parts []*Part) Layout {
	var layout Layout
	for _, buffers := range []bool{false, true} {
		layout.Parameters = layout.Size
		for _, part := range parts {
			if part.Buffer == buffers {
				part.Offset = layout.Size
				layout.Size += Size(part.Shape)
				layout.Parts = append(layout.Parts, *part)
			}
		}
	}
	return layout
}
