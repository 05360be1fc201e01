package starter

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/fault"
)

var (
	labelName  = regexp.MustCompile(`(?i)^(label|target|outcome|class|y)$`)
	personName = regexp.MustCompile(`(?i)^((pat(ient)?|u?subj(ect)?|participant|person|cust(omer)?|client|user|member|account|mrn)[ _.-]?(id|nb?r|no|num(ber)?|key|code|#)?|pt?[ _.-]?id)$`)
)

// unfitLabel says why a column cannot be predicted, or "".
func unfitLabel(c *data.ColumnProfile) string {
	switch {
	case slices.Contains([]data.Doubt{data.Unreadable, data.Empty, data.Constant}, c.Doubt):
		return string(c.Doubt)
	case c.Holds == data.HoldsDates:
		return "holds dates"
	case c.Distinct > data.MaxClasses:
		return "has too many values to be classes"
	}
	return ""
}

func (d *drafter) chooseLabel() (*data.ColumnProfile, error) {
	columns := d.Found.Columns
	switch {
	case d.Found.FixesLabel && d.Label != "":
		return nil, fault.Input("--label does not apply, since this data has a label of its own; remove it")
	case d.Found.FixesLabel:
		return &columns[len(columns)-1], nil
	case d.Found.NoLabels != nil:
		return nil, d.Found.NoLabels
	case d.Found.Image != nil || len(columns) == 0:
		return nil, fault.Input("the rows have no labels; for an array, name their file with --labels")
	case d.Label != "":
		return d.namedLabel()
	}
	var label *data.ColumnProfile
	for i := range columns {
		if c := &columns[i]; labelName.MatchString(c.Name) && unfitLabel(c) != "" {
			return nil, fault.Input(`the column %s is named like the one to predict, but %s; see "consort inspect", or choose another with --label`, fault.Quote(c.Name), unfitLabel(c))
		} else if unfitLabel(c) == "" && c.Doubt != data.LikelyID && (label == nil || !labelName.MatchString(label.Name)) {
			label = c
		}
	}
	if label == nil {
		return nil, fault.Input("no column looks like one to predict; name it with --label")
	}
	d.guess("%s is taken for the column to predict; --label chooses another", fault.Quote(label.Name))
	return label, nil
}

func (d *drafter) namedLabel() (*data.ColumnProfile, error) {
	var names []string
	for i := range d.Found.Columns {
		c := &d.Found.Columns[i]
		if names = append(names, c.Name); !strings.EqualFold(c.Name, strings.TrimSpace(d.Label)) {
			continue
		}
		if reason := unfitLabel(c); reason != "" {
			return nil, fault.Input(`--label: the column %s %s; choose another, or see "consort inspect"`, fault.Quote(c.Name), reason)
		}
		return c, nil
	}
	return nil, fault.Input("--label: there is no column %s; %s", fault.Quote(d.Label), fault.Suggest(d.Label, names))
}

func (d *drafter) writeLabel(label *data.ColumnProfile) {
	if !d.Found.FixesLabel {
		d.line("  label: "+scalar(label.Name), "the column to predict")
	}
	isWord := func(top data.TopValue) bool {
		_, err := strconv.ParseFloat(top.Value, 64)
		return err != nil
	}
	if label.Distinct == 2 && label.Holds == "" && slices.ContainsFunc(label.Top, isWord) {
		rarer := label.Top[1].Value
		d.line("  positive: "+list([]string{rarer}), "the event, whose risk is predicted")
		d.guess("%s, the rarer value, is taken for the event", fault.Quote(rarer))
	}
}

// chooseGroup returns a column that is named like a person's, or else an id that repeats. It must leave enough groups to hold out.
func (d *drafter) chooseGroup(label *data.ColumnProfile) (group *data.ColumnProfile) {
	const leastPeople = 20
	for i := range d.Found.Columns {
		switch c := &d.Found.Columns[i]; {
		case c == label || c.Missing > 0 || c.Doubt == data.Unreadable || c.Holds != "" || c.Variety < leastPeople:
		case personName.MatchString(c.Name):
			return c
		case group == nil && c.Doubt == data.LikelyID && c.Repeats:
			group = c
		}
	}
	return group
}

func (d *drafter) writeColumns(label *data.ColumnProfile) error {
	group := d.chooseGroup(label)
	var codes []string
	dropped, features := map[data.Doubt][]string{}, 0
	for i := range d.Found.Columns {
		switch c := &d.Found.Columns[i]; {
		case c == label, c == group:
		case c.Doubt == data.LikelyCode:
			codes, features = append(codes, c.Name), features+1
		case c.Doubt == "" || c.Doubt == data.TooPrecise:
			features++
		default:
			dropped[c.Doubt] = append(dropped[c.Doubt], c.Name)
		}
	}
	if features == 0 {
		return fault.Input(`no column but the label is left to learn from; see "consort inspect"`)
	}
	if group != nil {
		d.line("  group: "+scalar(group.Name), "one person's rows stay together, and this is no feature")
		d.guess("%s is taken to name a person", fault.Quote(group.Name))
	} else {
		d.line("  # group: COLUMN", "if a person has several rows; or else the scores will be too good")
	}
	if len(dropped) > 0 {
		d.line("  drop:", "")
	}
	for _, kind := range []struct {
		doubt  data.Doubt
		reason string
	}{{data.LikelyID, "a likely id"}, {data.Constant, "constant"}, {data.Empty, "empty"}, {data.Unreadable, `unreadable, as "consort inspect" explains`}} {
		for _, name := range dropped[kind.doubt] {
			d.line("    - "+scalar(name), kind.reason)
		}
		if names := dropped[kind.doubt]; names != nil {
			d.guess("left out as %s: %s", kind.reason, quoted(names))
		}
	}
	const mostProblems = 5
	for _, problem := range d.Found.Problems[:min(mostProblems, len(d.Found.Problems))] {
		d.guess("%s", fault.Printable(problem))
	}
	if codes != nil {
		d.line("  categorical: "+list(codes), "codes, not quantities")
	}
	return nil
}
