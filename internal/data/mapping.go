package data

import (
	"maps"
	"slices"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
)

// Mapping is a site's own say on one of its data sets. It applies before any of a job's rules.
type Mapping struct {
	Header []string                     `json:"header"` // in place of the job's
	Rename map[string]string            `json:"rename"`
	Use    []string                     `json:"use" flags:"filled"` // no other column can be read
	Values map[string]map[string]string `json:"values"`             // by column: what each spelling stands for
	job.Reading
}

// NamesColumns reports whether the mapping depends on which column has which name.
func (m *Mapping) NamesColumns() bool { return m.Use != nil || len(m.Rename)+len(m.Values) > 0 }

// renamed returns a file's column names as jobs see them.
func (m *Mapping) renamed(names []string) []string {
	to, names := byName(m.Rename), slices.Clone(names)
	for i, name := range names {
		if other, ok := to[nameKey(name)]; ok {
			names[i] = other
		}
	}
	return names
}

// Absent returns the columns of Use that a table lacks, which was read with the mapping.
func (m *Mapping) Absent(t *Table) (absent []string) {
	held := keySet(t.Names, nameKey)
	for i, name := range m.renamed(m.Use) {
		if !held[nameKey(name)] && !held[nameKey(m.Use[i])] {
			absent = append(absent, m.Use[i])
		}
	}
	return absent
}

// applyMapping renames the file's columns, hides those that the site does not allow, and sets up its value maps.
// The mapping may call a column by either name.
func (a *assembler) applyMapping() error {
	o, original := a.options, a.table.Names
	m, names := &o.Mapping, o.Mapping.renamed(original)
	position := map[string]int{}
	for at, name := range slices.Concat(original, names) {
		position[nameKey(name)] = at % len(names)
	}
	absent := func(key, name string) error {
		return fault.Input("%s: there is no column %s, which %s in site.yaml names; %s",
			a.table.Source, fault.Quote(name), key, a.aboutNames(fault.Suggest(name, original)))
	}
	for _, from := range slices.Sorted(maps.Keys(m.Rename)) {
		if _, ok := position[nameKey(m.Rename[from])]; !ok { // a file that has the new name already is as good
			return absent("rename", from)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Values)) {
		at, ok := position[nameKey(name)]
		if !ok {
			return absent("values", name)
		}
		a.recoders[at] = newRecoder(m.Values[name])
	}
	a.table.Names = names
	if m.Use == nil {
		return nil
	}
	allowed := map[string]bool{} // by name, so that two columns of one name are refused and not chosen between
	for _, name := range m.Use {
		if at, ok := position[nameKey(name)]; ok {
			allowed[nameKey(names[at])] = true
		}
	}
	for _, name := range names {
		a.hidden = append(a.hidden, !allowed[nameKey(name)])
	}
	// A hidden column keeps its name only if the job knows it already: its setting is then no mistake.
	known := keySet(slices.Concat(o.Header, o.Drop, slices.Collect(maps.Keys(o.Missing)),
		slices.Collect(maps.Keys(o.Categorical)), slices.Collect(maps.Keys(o.Transform))), nameKey)
	for at, name := range names {
		if a.hidden[at] && !known[nameKey(name)] {
			names[at] = ""
		}
	}
	return nil
}

func (a *assembler) isHidden(at int) bool { return a.hidden != nil && a.hidden[at] }

// recoder applies one column's value map.
type recoder struct {
	byKey      map[string][]byte
	bySpelling map[string][]byte // a cache; nil for a spelling that stays
}

func newRecoder(values map[string]string) *recoder {
	r := &recoder{byKey: map[string][]byte{}, bySpelling: map[string][]byte{}}
	for _, from := range slices.Sorted(maps.Keys(values)) {
		r.byKey[ValueKey(from)] = slices.Clip([]byte(values[from]))
	}
	return r
}

func (r *recoder) recode(c cell) cell {
	to, ok := r.bySpelling[string(c.text)]
	if !ok {
		text := cleanText(c.text)
		if to = r.byKey[nameKey(text)]; to == nil {
			key, _ := c.key(text)
			to = r.byKey[key]
		}
		if len(r.bySpelling) < MaxCategories {
			r.bySpelling[string(c.text)] = to
		}
	}
	if to != nil {
		c.text, c.notation = to, plainNotation
	}
	return c
}
