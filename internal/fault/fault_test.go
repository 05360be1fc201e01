package fault

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"
)

func TestInputMatchesThroughWrappingAndKeepsItsCause(t *testing.T) {
	err := errors.Join(io.ErrClosedPipe, fmt.Errorf("site a: %w", Input("x.csv: %w", io.EOF)))
	if !errors.Is(err, ErrInput) || !errors.Is(err, io.EOF) {
		t.Errorf("%v does not match both ErrInput and its cause", err)
	}
	if errors.Is(Input("x"), io.EOF) {
		t.Error("an input error matches an unrelated one")
	}
}

func TestErrorWording(t *testing.T) {
	opening := func(cause error) error { return &fs.PathError{Op: "open", Path: "x.csv", Err: cause} }
	for _, c := range []struct {
		err  error
		want string
	}{
		{Input("line %d", 3), "line 3"},
		{Unreadable("x.csv", opening(fs.ErrNotExist)), "x.csv: no such file; check the path"},
		{Unreadable("x.csv", opening(fs.ErrPermission)), "x.csv: permission denied; name a file that can be read"},
		{Unreadable("x.csv", io.ErrUnexpectedEOF), "x.csv: unexpected EOF; name a file that can be read"},
		{Newer("model", 3, 1), "this model is in format 3, but this version of Consort reads up to format 1; upgrade Consort"},
	} {
		if c.err.Error() != c.want || !errors.Is(c.err, ErrInput) {
			t.Errorf("got %q, want the input error %q", c.err, c.want)
		}
	}
}

func TestUsersTextIsSafeToShow(t *testing.T) {
	sixty, twenty := strings.Repeat("é", 60), strings.Repeat("a, ", 19)+"a"
	for _, c := range []struct{ got, want string }{
		{Quote(""), `""`},
		{Quote("a\x1b[2J\n"), `"a\x1b[2J\n"`},
		{Quote(sixty), `"` + sixty + `"`},
		{Quote(sixty + "é"), `"` + sixty + `…"`},
		{Printable("Zürich 東京"), "Zürich 東京"},
		{Printable("a\x1b[2J"), `"a\x1b[2J"`},
		{Printable("a\u202eb"), `"a\u202eb"`},
		{Printable("a\x9b2J"), `"a\x9b2J"`}, // not UTF-8, and an escape to an 8-bit terminal
		{List(nil), ""},
		{List([]string{"a", "b\n"}), `a, "b\n"`},
		{List(strings.Split(twenty, ", ")), twenty},
		{List(strings.Split(twenty+", b, c", ", ")), twenty + " and 2 more"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}

func TestSuggest(t *testing.T) {
	long := strings.Repeat("a", 300)
	for _, c := range []struct{ wrong, valid, want string }{
		{"epocs", "steps epochs", `did you mean "epochs"?`},
		{"ADAM", "adamw adam", `did you mean "adam"?`},
		{"learningrat_", "momentum learning_rate", `did you mean "learning_rate"?`},
		{"banana", "steps epochs", "choose from steps, epochs"},
		{"x", "l1 l2", "choose from l1, l2"}, // near only because they are short
		{long + "b", long, "choose from " + long},
		{"x", "", "remove it"},
	} {
		if got := Suggest(c.wrong, strings.Fields(c.valid)); got != c.want {
			t.Errorf("%q among %q: got %q, want %q", c.wrong, c.valid, got, c.want)
		}
	}
}
