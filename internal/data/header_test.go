package data

import (
	"fmt"
	"strings"
	"testing"
)

// noted checks that a table has the one note, or none.
func noted(t *testing.T, table *Table, want string) {
	t.Helper()
	if want == "" {
		same(t, "notes", table.Notes, nil)
	} else if len(table.Notes) != 1 || !strings.Contains(table.Notes[0], want) {
		t.Errorf("got the notes %q, want one with %q", table.Notes, want)
	}
}

func TestTitlesAreSkipped(t *testing.T) {
	for name, title := range map[string]string{
		"plain":             "Heart study\n\n",
		"with a comma":      "Heart study, March\n",
		"with many commas":  "By Ash, Oak, Elm, Fir, Yew, Box\n",
		"as wide as a row":  "By Ash, Oak, Elm, Fir\n",
		"padded":            "Heart study,,,\n,,,\n",
		"padded and quoted": "\"Heart study, March\",,,\n",
		"centred":           ",Heart study,,\n",
		"the label's name":  "Label,,,\n",
		"keys and values":   "Site:,Zurich,,\nRows:,3,,\n",
		"a year":            "2024\n",
		"comments":          "# exported; do not edit\n# by a script\n",
		"groups of columns": "Patient,,Treatment,Outcome\n",
	} {
		t.Run(name, func(t *testing.T) {
			table, err := parse(t, "", title+clean)
			must(t, err)
			same(t, "table", show(table), cleanRead)
			noted(t, table, "")
		})
	}
}

func TestHeaderOrRow(t *testing.T) {
	for _, c := range []struct{ name, data, content, want, note string }{
		{"one row", "", "63,m,yes\n", "c1=63; c2=<m>; c3=yes", ""},
		{"a header and one row", "", "age,sex,label\n63,m,yes", "age=63; sex=<m>; label=yes", ""},
		{"two columns", "label: y", "x,y\n1,0\n2,1\n", "x=1 2; y=0 1", ""},
		{"two columns under a title with a comma", "label: y", "Study, March\nx,y\n1,0\n2,1\n", "x=1 2; y=0 1", ""},
		{"text", "label: kind", "hue,kind\nred,a\nblue,b\n", "hue=<red> <blue>; kind=a b", ""},
		{"text without a header", "", "red,a\nblue,a\n", "c1=<red> <blue>; c2=a a", ""},
		{"text with data.header", "header: [hue, kind]", "red,a\nblue,b\n", "hue=<red> <blue>; kind=a b", ""},
		{"text with both", "header: [hue, kind], label: kind", "Kind,Hue\na,red\nb,blue\n", "Hue=<red> <blue>; Kind=a b", ""},
		{"the file's header wins", "header: [p, q], label: y", "x,y\n1,0\n2,1\n", "x=1 2; y=0 1", ""},
		{"years as names", "label: y", "2019,2020,y\n5,6,a\n7,8,b\n", "2019=5 7; 2020=6 8; y=a b", ""},
		{"years in data.use", "label: y, use: [2019, 2020]", "2019,2020,2021,y\n5,6,0,a\n7,8,0,b\n", "2019=5 7; 2020=6 8; y=a b", ""},
		{"years in data.header too", "header: [2019, 2020, y], label: y", "2019,2020,y\n5,6,a\n7,8,b\n", "2019=5 7; 2020=6 8; y=a b", ""},
		{"column numbers", "label: 2", "0,1,2\n5,6,0\n7,8,1\n", "0=5 7; 1=6 8; 2=0 1", ""},
		{"column numbers and no label", "", "0,1,2\n5,6,0\n", "c1=0 5; c2=1 6; c3=2 0", "line 1 is read as data, but looks like column numbers"},
		{"a class spelt like its column", "label: ill", "age,ill\n1,ill\n2,well\n", "age=1 2; ill=ill well", ""},
		{"the same in text", "label: ill", "sex,ill\nm,ill\nf,well\n", "sex=<m> <f>; ill=ill well", ""},
		{"the same without a header", "header: [age, ill], label: ill", "1,ill\n2,well\n", "age=1 2; ill=ill well", ""},
		{"a class spelt label", "", "1,label\n2,other\n3,label\n", "c1=1 2 3; c2=label other label", ""},
		{"a first row of missing values", "", "?,?,a\n1,2,b\n", "c1=_ 1; c2=_ 2; c3=a b", ""},
		{"a first row that is mostly empty", "label: c1", "a,,,\nb,1,2,3\na,4,5,6\n", "c2=_ 1 4; c3=_ 2 5; c4=_ 3 6; c1=a b a", ""},
		{"a last column that is mostly empty", "", "label,x,note\n0,1,\n1,2,late\n0,3,\n", "x=1 2 3; note=_ <late> _; label=0 1 0", ""},
		{"a last column that is empty", "", "label,x,note\n0,1,\n1,2,\n", "x=1 2; note=_ _; label=0 1", ""},
		{"the same in data.header", "header: [label, x, note]", "0,1,\n1,2,\n", "x=1 2; note=_ _; label=0 1", ""},
		{"a trailing separator in the header alone", "", "x,label,\n1,0\n2,1\n3,1\n", "x=1 2 3; label=0 1 1", ""},
		{"trailing separators in the rows alone", "", "x,label\n1,0,\n2,1,\n", "x=1 2; label=0 1", ""},
		{"an index without a name", "", ",x,label\n0,5,a\n1,6,b\n", "x=5 6; label=a b", "column 1 has no name"},
		{"joined files", "", "hue,label\nred,a\n\ufeffhue,label\nblue,b\n", "hue=<red> <blue>; label=a b", ""},
		{"units without a label", "", "age,label\nyears,\n1,a\n2,b\n", "age=1 2; label=a b", "1 of its rows have a blank label"},
		{"totals", "", "who,label\nash,1\noak,2\nTotal,3\n", "who=<ash> <oak> <total>; label=1 2 3", `line 4 is read as data, but starts with "Total"`},
		{"a title and no header", "", "Heart study\n" + body, bodyRead, "starts at line 2"},
		{"a padded title and no header", "", "Heart study,,,\n" + body, bodyRead, "starts at line 2"},
		{"a title with a comma and no header", "", "Heart study, March\n" + body, bodyRead, "starts at line 2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			table, err := parse(t, c.data, c.content)
			must(t, err)
			same(t, "table", show(table), c.want)
			noted(t, table, c.note)
		})
	}
}

func TestAHeaderThatPassesForARowIsReported(t *testing.T) {
	table, err := parse(t, "", "2019,2020,outcome\n"+strings.Repeat("1,2,yes\n3,4,no\n", 10))
	must(t, err)
	noted(t, table, `line 1 is read as data, but no other row has its label "outcome"`)
}

func TestALastColumnThatIsEmptyThroughoutTheSample(t *testing.T) {
	table, err := parse(t, "", strings.Repeat("1,2,\n", sampleRows)+"3,4,a\n5,6,b\n")
	must(t, err)
	same(t, "table", show(table), "c1=3 5; c2=4 6; c3=a b")
	noted(t, table, fmt.Sprint(sampleRows, " of its rows have a blank label"))
}

func TestUnclearHeadingsAreRefused(t *testing.T) {
	for _, c := range []struct{ name, data, content, want string }{
		{"no label", "", "x,y\n1,0\n", "set data.label to one of x, y"},
		{"a misspelt label", "label: outcom", "x,outcome\n1,0\n", `did you mean "outcome"?`},
		{"a label and no header", "label: y", body, "its columns are c1, c2, c3, c4; add a header line"},
		{"a label that is only a class", "label: ill", "1,ill\n2,well\n3,ill\n", "the file has no header"},
		{"a label that is only a number", "label: 3", "3,5,0\n4,6,1\n", "the file has no header"},
		{"a name twice", "", "Age,age ,label\n1,2,0\n", `columns 1 and 2 are both named "age"`},
		{"data.header too short", "header: [a, b]", body, "4 columns, but data.header names 2"},
		{"a short first row", "", "63,m,1\n" + body, "f.csv:1: the row has 3 cells, but the table has 4 columns"},
		{"a first row of one number", "", "63\n" + body, "f.csv:1: the row has 1 cell, but the table has 4 columns"},
		{"a long first row", "", "63,m,1,5,no\n" + body, "f.csv:1: the row has 5 cells, but the table has 4 columns"},
		{"a short header", "", "sex,dose,label\n" + body, "f.csv:1: the row has 3 cells, but the table has 4 columns"},
		{"a long header", "", "age,sex,dose,label,note\n" + body, "f.csv:1: the row has 5 cells, but the table has 4 columns"},
		{"units", "", "age,sex,dose,label\nyears,-,mg,-\n" + body, `f.csv:2: column "age" holds numbers, but here the text "years"; correct it, remove the line if it holds units`},
		{"a header among the rows", "", body + clean, `f.csv:4: column "c1" holds numbers`},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := parse(t, c.data, c.content)
			refused(t, err, c.want)
		})
	}
}

func TestFilesForPrediction(t *testing.T) {
	const labelFirst = "0,1,2\n1,3,4\n"
	for _, c := range []struct{ name, data, train, content, want, refusal string }{
		{name: "another order, and more columns", train: clean, content: "id,DOSE,Sex,age\n7,2,f,30\n", want: "age=30; DOSE=2; Sex=<f>"},
		{name: "a blank label", train: clean, content: "age,sex,dose,label\n30,f,2,\n", want: "age=30; dose=2; sex=<f>"},
		{name: "one row with the label", train: body, content: "30,f,2,no", want: "c1=30; c2=<f>; c3=2"},
		{name: "one row without it", train: body, content: "30,f,2", want: "c1=30; c2=<f>; c3=2"},
		{name: "one row that ends in a missing value", train: body, content: "30,f,", want: "c1=30; c2=<f>; c3=_"},
		{name: "one row of text", train: "red,big,no\nred,small,yes\n", content: "blue,big", want: "c1=<blue>; c2=<big>"},
		{name: "one column", train: "x,label\n1,0\n2,1\n", content: "x\n5\n6\n", want: "x=5 6"},
		{name: "years as names", train: "2019,2020,label\n5,6,0\n7,8,1\n", content: "2020,2019\n1,2\n", want: "2019=2; 2020=1"},
		{name: "codes that were text", train: "g,label\na,0\nb,1\n", content: "g\n1\n", want: "g=<1>"},
		{name: "the first column left out", data: "label: c1", train: labelFirst, content: "5,6\n", want: "c2=5; c3=6"},
		{name: "perhaps left out", data: "label: c1", train: labelFirst, content: "5,6,\n", refusal: `unclear whether it holds the label "c1"`},
		{name: "a column short", train: clean, content: "age,sex\n30,f\n", refusal: `no column "dose", which the model needs`},
		{name: "no header", train: clean, content: body, refusal: "add a header line"},
		{name: "text for a number", train: clean, content: "age,sex,dose\nold,f,2\n", refusal: `new.csv:2: column "age" holds numbers, but here the text "old"`},
	} {
		t.Run(c.name, func(t *testing.T) {
			schema, _ := mustAgree(t, c.data, c.train)
			table, err := forPrediction(schema, c.content)
			if c.refusal != "" {
				refused(t, err, c.refusal)
				return
			}
			must(t, err)
			same(t, "table", show(table), c.want)
		})
	}
}
