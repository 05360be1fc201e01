package libsvm

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func matchesReference(t testing.TB, p *Parser, text string) {
	t.Helper()
	if got, want := parsed(p, text), reference(text); !reflect.DeepEqual(got, want) { // far quicker than a diff
		same(t, text, got, want)
	}
}

// randomText is valid lines of every form.
func randomText(random *rand.Rand, lines int) string {
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	var text strings.Builder
	for range lines {
		text.WriteString(pick("1", "+1", "-1", "0", "1.0", " 2", "\ufeff3", "-.5e1", "7 qid:4", "4:1"))
		ones := random.IntN(3) > 0
		for range random.IntN(12) {
			fmt.Fprint(&text, pick(" ", " ", " ", " ", " ", "\t", "  ", " 0"), random.Uint32()>>random.IntN(32), ":")
			if ones && random.IntN(20) > 0 {
				text.WriteString("1")
			} else {
				fmt.Fprintf(&text, pick("%g", "%.0f", "%.3f", "%+.9f", "%.14f", "%.20f", "%E"), random.NormFloat64()*math.Pow10(random.IntN(12)-6))
			}
		}
		text.WriteString(pick("\n", "\n", "\n", " \n", "\r\n", "\r\r\n", "# 5:1 6:1\n", " # x\n\n", "\n# only a comment\n"))
	}
	return text.String()
}

func TestRandomTextAgainstTheReference(t *testing.T) {
	random, p := rand.New(rand.NewPCG(1, 1)), &Parser{}
	for range 3000 {
		text := []byte(randomText(random, 1+random.IntN(6)))
		same(t, "the faulty line of "+string(text), reference(string(text)).FaultLine, 0)
		matchesReference(t, p, string(text))
		const likely = "0123456789 :.+-e#_,\r\n"
		text[random.IntN(len(text))] = likely[random.IntN(len(likely))]
		matchesReference(t, p, string(text))
	}
}

// room follows a pair, since the fast path keeps away from a text's ends.
const room = " 7:1\n0 1:1 2:1 3:1 4:1 5:1 6:1 7:1 8:1 9:1 10:1 11:1 12:1 13:1 14:1 15:1"

func TestEveryByteInEveryPlaceOfAPair(t *testing.T) {
	p := &Parser{}
	for _, digits := range []string{"1234567890", "9999999999", "0000000000"} {
		for count := 1; count <= len(digits); count++ {
			pair := " " + digits[:count] + ":1 "
			for at := range len(pair) {
				for c := range 256 {
					matchesReference(t, p, "1.000000 5:1"+pair[:at]+string([]byte{byte(c)})+pair[at+1:]+room)
				}
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 10 {
		f.Add(randomText(random, 2))
	}
	f.Add("1 12345678:1 4294967295:1e1_0 qid:" + room)
	f.Fuzz(func(t *testing.T, text string) {
		matchesReference(t, &Parser{}, text)
		parsed(&Parser{Rules: Rules{Unlabelled: true}}, text)
		Recognise([]byte(text))
	})
}

func TestRowsOfEveryForm(t *testing.T) {
	const text = "# a comment\n+1 0:1 4294967295:2.5 # another\n\n1.0 qid:7 9:1 3:-1e-2 9:1\r\n-0\n 5:1 6:2\n\ufeff-1\t007:.5"
	p := &Parser{}
	same(t, "labelled", parsed(p, text), outcome{Blank: 1, Rows: []row{
		{1, 1, []pair{{0, 1}, {math.MaxUint32, 2.5}}}, {3, 1, []pair{{9, 1}, {3, -0.01}, {9, 1}}}, {4, 0, nil}, {6, -1, []pair{{7, 0.5}}},
	}})
	same(t, "the highest index", p.Highest, math.MaxUint32)
	same(t, "whether -0 keeps its sign", math.Signbit(p.Labels[2]), false)

	same(t, "labels only", parsed(&Parser{Rules: Rules{LabelsOnly: true}}, "2 x\n3 1:1").Rows, []row{{0, 2, nil}, {1, 3, nil}})
	same(t, "every third", parsed(&Parser{Rules: Rules{Every: 3, Take: 1}}, "x\n1\n2\n3\n4").Rows, []row{{1, 1, nil}, {4, 4, nil}})
	parsed(p, "1 2:1 3:1.0")
	same(t, "values where all are 1", len(p.Values), 0)
}

func TestUnlabelledRows(t *testing.T) {
	p := &Parser{Rules: Rules{Unlabelled: true}}
	for _, label := range []string{"", " ", "-1 ", "? ", "NA ", "nan ", "1,2 ", "qid:1 "} {
		same(t, label, parsed(p, label+"3:2 4:1").Rows, []row{{0, 0, []pair{{3, 2}, {4, 1}}}})
	}
	for _, line := range []string{"3;2 4:1", "3:x 4:1", "age,sex", "END"} {
		same(t, line, parsed(p, "1 1:1\n"+line).FaultLine, 2)
	}
}

func TestFaults(t *testing.T) {
	for line, want := range map[string]string{
		"1 3":               "3 is not a pair",
		"1 3:":              "3: is not a pair",
		"1 :1":              ":1 is not a pair",
		"1 -3:1":            "-3:1 is not a pair",
		"1 3:NaN":           "3:NaN has a value that is not a finite number",
		"1 3:-inf":          "3:-inf has a value",
		"1 3:1e39":          "3:1e39 has a value",
		"1 3:1,5":           "3:1,5 has a value",
		"1 3:1e1_0":         "3:1e1_0 has a value",
		"1 4294967296:1":    "4294967296:1 has an index past the limit of 4294967295",
		"1 100:1 101:1 2:1": "101 is an index past data.width, 100",
		"NaN 3:1":           "NaN is not a label",
		"1,2 3:1":           "1,2 is not one label",
		"1 3:1 # a\r0 4:1":  " a line ends in a carriage return alone",
	} {
		fault := (&Parser{Rules: Rules{Width: 100}}).Parse([]byte("1 100:1\n\n"+line+"\n"), 40)
		if fault == nil || fault.Line != 42 || !strings.HasPrefix(fault.Word+" "+fault.Problem, want) {
			t.Errorf("%q gives %+v, want %q at line 42", line, fault, want)
		}
	}
}

func TestParsingAllocatesNothing(t *testing.T) {
	text := []byte(randomText(rand.New(rand.NewPCG(3, 3)), 1000))
	for _, rules := range []Rules{{}, {Unlabelled: true}, {Every: 2}} {
		p := &Parser{Rules: rules}
		same(t, "allocations", testing.AllocsPerRun(3, func() { p.Parse(text, 0) }), 0)
		if p.Len() < 400 {
			t.Errorf("only %d rows were read", p.Len())
		}
	}
}

func BenchmarkParse(b *testing.B) {
	random, text := rand.New(rand.NewPCG(4, 4)), []byte{}
	for range 2000 {
		text = append(text, '1')
		for range 30 {
			text = fmt.Append(text, " ", random.IntN(3e6)>>random.IntN(20), ":1")
		}
		text = append(text, '\n')
	}
	b.SetBytes(int64(len(text)))
	for p := (&Parser{}); b.Loop(); {
		p.Parse(text, 0)
	}
}
