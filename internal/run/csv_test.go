package run

import "testing"

func TestNoCellIsAFormula(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+cmd": "'+cmd", "-2+3": "'-2+3", "@SUM(A1)": "'@SUM(A1)", "a; =1": "a;' =1", "＝1": "'＝1", "\tx": "'\tx", "-inf": "'-inf",
		"a;=1;=2": "a;'=1;'=2", "a\n=1": "a\n'=1", "a;=;=1": "a;'=;'=1", "a\t\t=1": "a\t'\t'=1", "=\n1": "'=\n1",
		"-1.5": "-1.5", "+1": "+1", "1e-5": "1e-5", "-": "-", "a-b": "a-b", "x=y": "x=y", "'=1": "'=1", "": "",
	} {
		if got := TextCell(text); got != want {
			t.Errorf("%q is written as %q, want %q", text, got, want)
		}
	}
}
