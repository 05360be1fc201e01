package sim_test

import (
	"encoding/json"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/consort-fl/consort/internal/run"
)

// oracles is what testdata/oracles.py writes.
type oracles struct {
	Trees []struct {
		Label, Model string
		Nodes        []oracleNode
	}
	Regressions []struct {
		Label  string
		Terms  map[string][]float64 // estimate, standard error, p-value, and the interval
		Fitted []float64            // of the first rows
	}
}

// oracleNode describes a node by the rows that reach it, since thresholds differ between tools.
type oracleNode struct {
	Column string
	Rows   int
	RowSum int `json:"row_sum"`
	Leaf   []float64
}

func readOracles(t *testing.T) (o oracles, table string) {
	content, err := os.ReadFile("testdata/oracles.json")
	must(t, err)
	must(t, json.Unmarshal(content, &o))
	expect(t, "cases", []int{len(o.Trees), len(o.Regressions)}, []int{10, 3})
	content, err = os.ReadFile("testdata/oracles.csv")
	must(t, err)
	return o, string(content)
}

// describeTrees lists nodes depth first, the child with its parent's first row first. The table's first columns are the features.
func describeTrees(result *run.Result, table string) (nodes []oracleNode) {
	g, lines := treesOf(result), strings.Fields(table)[1:]
	var walk func(at int32, rows []int)
	walk = func(at int32, rows []int) {
		node, feature := oracleNode{Rows: len(rows)}, g.Feature[at]
		for _, row := range rows {
			node.RowSum += row
		}
		if feature < 0 {
			for _, value := range g.Values[g.Next[at]:][:result.Model.Trees().LeafWidth] {
				node.Leaf = append(node.Leaf, float64(value))
			}
			nodes = append(nodes, node)
			return
		}
		node.Column = result.Model.Schema.Features[feature].Name
		nodes = append(nodes, node)
		var children [2][]int
		for _, row := range rows {
			side := g.Missing[at]
			if value, err := strconv.ParseFloat(strings.Split(lines[row], ",")[feature], 32); err == nil {
				side = map[bool]int32{true: 0, false: 1}[float32(value) < g.Threshold[at]]
			}
			children[side] = append(children[side], row)
		}
		first := int32(0)
		if len(rows) > 0 && slices.Contains(children[1], rows[0]) {
			first = 1
		}
		walk(g.Next[at]+first, children[first])
		walk(g.Next[at]+1-first, children[1-first])
	}
	all := make([]int, len(lines))
	for row := range all {
		all[row] = row
	}
	for _, root := range g.Roots {
		walk(root, all)
	}
	return nodes
}

func TestTreesEqualXGBoostsAndScikitLearns(t *testing.T) {
	o, table := readOracles(t)
	s := tableStudy(t, "boost")
	s.deal(table, inTurn)
	for _, want := range o.Trees {
		result := s.run(noHoldouts, "model={depth: 3, "+want.Model+"}", "data.use=[a, b, c, d]", "data.label="+want.Label)
		// XGBoost holds gradients as float32.
		if diff := cmp.Diff(want.Nodes, describeTrees(result, table), cmpopts.EquateApprox(0, 1e-6), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s, %s (-want +got):\n%s", want.Label, want.Model, diff)
		}
	}
}

func TestRegressionsEqualStatsmodels(t *testing.T) {
	o, table := readOracles(t)
	s := tableStudy(t, "linear")
	s.deal(table, inTurn)
	for _, want := range o.Regressions {
		result, got := s.run(noHoldouts, "data.use=[a, b, c, d, colour]", "data.label="+want.Label), map[string][]float64{}
		for _, c := range result.Coefficients {
			if c.Fitted {
				got[c.Class+c.Term] = []float64{c.Estimate, c.StdError, c.P, c.Estimate - c.Margin, c.Estimate + c.Margin}
			} else {
				expect(t, "the level without an estimate", c.Term+" "+c.Note, "colour=red reference")
			}
		}
		if diff := cmp.Diff(want.Terms, got, cmpopts.EquateApprox(1e-6, 0)); diff != "" { // relative, so that tiny p-values count
			t.Errorf("%s (-want +got):\n%s", want.Label, diff)
		}
		expect(t, want.Label+" warnings", result.Summary.Warnings, nil)
		for i, fitted := range predict(t, result, table)[:len(want.Fitted)] {
			if !(math.Abs(fitted-want.Fitted[i]) <= 1e-6*max(1, math.Abs(fitted))) {
				t.Errorf("%s: output %d is %v, want %v", want.Label, i, fitted, want.Fitted[i])
			}
		}
	}
}
