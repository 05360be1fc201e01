package data

import (
	"slices"
)

// Pool copies rows of several tables, which have agreed a schema, into one table.
func Pool(name string, parts []Rows) Rows {
	first := parts[0].Table
	t := &Table{Source: name, Names: first.Names, Headed: first.Headed, Label: &Labels{Name: first.Label.Name}}
	for _, part := range parts {
		if t.Len += part.Len(); part.Table.Groups != nil {
			t.Groups = appendRows(t.Groups, part.Table.Groups, 1, part.Index)
		}
	}
	if first.Images != nil {
		t.Images = &Images{Shape: first.Images.Shape}
		for _, part := range parts {
			t.Images.Pixels = appendRows(t.Images.Pixels, part.Table.Images.Pixels, len(first.Images.Pixels)/first.Len, part.Index)
		}
	}
	byKey := map[*Table]map[string]*Column{}
	for _, column := range first.Columns {
		t.Columns = append(t.Columns, poolColumn(parts, func(t *Table) *Column {
			if byKey[t] == nil {
				byKey[t] = t.columnsByKey()
			}
			return byKey[t][nameKey(column.Name)]
		}))
	}
	if !slices.ContainsFunc(parts, func(part Rows) bool { return part.Table.Label.Classes == nil }) {
		t.Label.Classes = poolColumn(parts, func(t *Table) *Column { return t.Label.Classes })
	}
	if !slices.ContainsFunc(parts, func(part Rows) bool { return part.Table.Label.Numbers == nil }) {
		for _, part := range parts {
			t.Label.Numbers = appendRows(t.Label.Numbers, part.Table.Label.Numbers, 1, part.Index)
		}
	}
	return t.All()
}

func appendRows[T any](to, from []T, width int, rows []int32) []T {
	for _, row := range rows {
		to = append(to, from[int(row)*width:][:width]...)
	}
	return to
}

// poolColumn joins one column of every part. Where it is of the other type, it is empty.
func poolColumn(parts []Rows, columnOf func(*Table) *Column) *Column {
	pooled, codes := &Column{Name: columnOf(parts[0].Table).Name}, map[string]int32{}
	pooled.Categorical = slices.ContainsFunc(parts, func(part Rows) bool { return columnOf(part.Table).Categorical })
	for _, part := range parts {
		column := columnOf(part.Table)
		if !pooled.Categorical {
			pooled.Numbers = appendRows(pooled.Numbers, column.Numbers, 1, part.Index)
			continue
		}
		for _, row := range part.Index {
			code := int32(missingCode)
			if column.Categorical && column.Codes[row] != missingCode {
				value, known := column.Values[column.Codes[row]], false
				if code, known = codes[value.Key]; !known {
					code = int32(len(pooled.Values))
					codes[value.Key], pooled.Values = code, append(pooled.Values, value)
				}
			}
			pooled.Codes = append(pooled.Codes, code)
		}
	}
	return pooled
}
