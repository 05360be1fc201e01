package cli

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/fed"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/report"
	"github.com/consort-fl/consort/internal/run"
	"github.com/consort-fl/consort/internal/sim"
	"github.com/consort-fl/consort/internal/value"
)

// progress shows a run as it goes: a bar on a terminal, and a plain line now and then elsewhere.
type progress struct {
	out      io.Writer
	warnOut  io.Writer
	unit     string // what it counts: a round, a training, an episode or a run
	rounds   int    // at most
	terminal bool

	bars   *mpb.Progress
	bar    *mpb.Bar
	status atomic.Pointer[string]

	began      time.Time
	firstRound int    // those up to it were done before the watching began
	score      string // the last one seen, since not every round has one
	lastLine   time.Time
	warnings   int
	trainings  int
}

func newProgress(command *cobra.Command, rounds int) *progress {
	out := at(command, slog.LevelInfo)
	return &progress{unit: "round", out: out, warnOut: at(command, slog.LevelWarn), rounds: rounds, terminal: isTerminal(out) && os.Getenv("TERM") != "dumb"}
}

func (p *progress) watch(notice any) {
	const mostWarnings = 60
	switch notice := notice.(type) {
	case run.Start:
		writeStart(p.out, notice)
		p.rounds = notice.Rounds
		p.begin(0)
	case sim.Resumed:
		if notice.Finished {
			fmt.Fprintln(p.out, "This run has finished already.")
			return
		}
		fmt.Fprintf(p.out, "Resuming after round %d.\n", notice.Round)
		p.begin(notice.Round)
	case fed.Warning:
		if p.warnings++; p.warnings < mostWarnings {
			fmt.Fprintln(p.warnOut, "Warning:", fault.Lines(string(notice)))
		} else if p.warnings == mostWarnings {
			fmt.Fprintln(p.warnOut, "Further warnings are not shown.")
		}
	case run.Record:
		p.score = cmp.Or(headline("validation", notice.Validation), headline("test", notice.Test), p.score)
		status := p.score
		if loss, ok := notice.Train[job.Loss]; ok {
			status = "loss " + number(loss) + status
		}
		if notice.Privacy != nil {
			status += fmt.Sprintf("  epsilon %.3g", notice.Privacy.Epsilon)
		}
		if notice.Prune != nil {
			status += fmt.Sprint("  level ", notice.Prune.Level)
		}
		p.advance(notice.Round, status)
	case sim.Printed:
		fmt.Fprintf(p.out, "[%s] %s\n", fault.Printable(cmp.Or(notice.Site, "central")), fault.Printable(notice.Line))
	case run.Partway:
		p.stay(notice)
	case sim.Valuing:
		p.beginValuing(notice)
	case value.Worth:
		p.trainings++
		p.advance(p.trainings, describeWorth(notice))
	}
}

func (p *progress) beginValuing(v sim.Valuing) {
	fmt.Fprintf(p.out, "Valuing %s takes %s.\n", report.Plural(v.Sites, "site"), report.Plural(v.Trainings, "training"))
	if v.Done == v.Trainings {
		fmt.Fprintln(p.out, "All are done already.")
	} else if v.Done > 0 {
		fmt.Fprintf(p.out, "Resuming after training %d.\n", v.Done)
	}
	p.unit, p.rounds, p.trainings = "training", v.Trainings, v.Done
	p.begin(v.Done)
}

func describeWorth(worth value.Worth) string {
	const mostNamed = 3
	who := report.Plural(len(worth.Sites), "site")
	if len(worth.Sites) <= mostNamed {
		who = fault.List(worth.Sites)
	}
	if m, known := job.FindMetric(worth.Metric); known {
		return fmt.Sprintf("%s %s with %s", m.Name, number(float64(m.Better)*worth.Value), who)
	}
	return "nothing to learn with " + who
}

func (p *progress) begin(round int) {
	p.began, p.lastLine, p.firstRound = time.Now(), time.Now(), max(round, p.firstRound)
	if !p.terminal || round >= p.rounds {
		return
	}
	p.status.Store(new(""))
	p.bars = mpb.New(mpb.WithOutput(p.out), mpb.WithWidth(20))
	p.bar = p.bars.AddBar(int64(p.rounds),
		mpb.PrependDecorators(decor.CountersNoUnit(p.unit+" %d/%d")),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *p.status.Load() })))
	p.bar.SetCurrent(int64(round))
	p.out = terminalAboveBar{p.bars, p.out}
	p.warnOut = p.out
}

// terminalAboveBar writes above the bar while there is one.
type terminalAboveBar struct {
	bars     *mpb.Progress
	terminal io.Writer
}

func (t terminalAboveBar) Write(text []byte) (int, error) {
	if n, err := t.bars.Write(text); err == nil {
		return n, nil
	}
	return t.terminal.Write(text)
}

func (p *progress) advance(round int, status string) {
	if p.began.IsZero() { // a crash of the coordinator has lost the notice of the start
		p.begin(0)
	}
	if p.firstRound < round && round < p.rounds {
		left := time.Since(p.began) / time.Duration(round-p.firstRound) * time.Duration(p.rounds-round)
		status += fmt.Sprintf("  %v left", left.Round(time.Second))
	}
	if p.bar != nil {
		p.status.Store(&status)
		if p.bar.SetCurrent(int64(round)); round >= p.rounds {
			p.close() // a full bar is never drawn again, and lines written above it would be lost
		}
	} else if round%max(1, p.rounds/10) == 0 || time.Since(p.lastLine) > 30*time.Second {
		fmt.Fprintln(p.out, strings.TrimSpace(fmt.Sprintf("%s %d/%d  %s", p.unit, round, p.rounds, strings.TrimSpace(status))))
		p.lastLine = time.Now()
	}
}

// stay shows how far a long round has come.
func (p *progress) stay(partway run.Partway) {
	status := fmt.Sprintf("%.0f%% of round %d  loss %s", 100*partway.Share, partway.Round, number(partway.Loss))
	if p.bar != nil {
		p.status.Store(&status)
	} else if time.Since(p.lastLine) > 10*time.Second {
		fmt.Fprintln(p.out, status)
		p.lastLine = time.Now()
	}
}

func headline(split string, report *metric.Report) string {
	if names := report.Leading(); len(names) > 0 {
		return fmt.Sprintf("  %s %s %s", split, names[0], number(report.Values[names[0]]))
	}
	return ""
}

func (p *progress) close() {
	if p.bar != nil {
		p.bar.Abort(false)
		p.bars.Wait()
	}
}
