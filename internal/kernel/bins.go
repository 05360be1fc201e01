package kernel

// Bins is the number of bins in a histogram of bytes.
const Bins = 256

type binFunc func(histograms, terms *int64, table *uint8, columns *int32, offsets *int, rows int)

// AddToBins adds rows of a table of bytes to one histogram per column. Row i
// starts at offsets[i], and a bin holds one or two words:
//
//	histograms[(c*Bins+table[offsets[i]+columns[c]])*words+w] += terms[i*words+w]
func AddToBins(histograms, terms []int64, words int, table []uint8, offsets []int, columns []int32) {
	if len(offsets) == 0 || len(columns) == 0 {
		return
	}
	kernels := active.bins[words-1]
	if kernels == nil {
		addToBins(histograms, terms, words, table, offsets, columns)
		return
	}
	var lastColumn uint // a negative one wraps around, and fails too
	for _, column := range columns {
		lastColumn = max(lastColumn, uint(column))
	}
	_, _ = terms[len(offsets)*words-1], histograms[len(columns)*Bins*words-1]
	for rest, i := table[lastColumn:], 0; i < len(offsets); i++ {
		_ = rest[offsets[i]]
	}

	// A few columns at a time, so that their histograms stay in the first-level cache.
	for c, count := 0, 0; c < len(columns); c += count {
		count = nextStrip(len(columns)-c, len(kernels))
		kernels[count-1](&histograms[c*Bins*words], &terms[0], &table[0], &columns[c], &offsets[0], len(offsets))
	}
}

func addToBins(histograms, terms []int64, words int, table []uint8, offsets []int, columns []int32) {
	for c, column := range columns {
		histogram, bins := histograms[c*Bins*words:][:Bins*words], table[column:]
		for i, offset := range offsets {
			at := int(bins[offset]) * words
			if histogram[at] += terms[i*words]; words == 2 {
				histogram[at+1] += terms[2*i+1]
			}
		}
	}
}
