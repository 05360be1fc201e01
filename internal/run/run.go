// Package run is the run folder: the formats of its files, and how they are written.
package run

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/consort-fl/consort/internal/data"
	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/value"
)

// The files of a run folder, beside model.FileName.
const (
	JobFile     = "job.yaml"
	MetricsFile = "metrics.jsonl"
	SummaryFile = "summary.json"
	ReportFile  = "report.html"

	CoefficientsFile = "coefficients.csv"
	ImportanceFile   = "importance.csv"
	ComparisonFile   = "comparison.csv"
	ComparisonPage   = "comparison.html"
	StepsFile        = "steps.csv"
)

// Format is the version of a run folder's files.
const Format = 1

// Record is one line of the metrics file.
type Record struct {
	Round int `json:"round"`
	Totals
	Train     map[string]float64 `json:"train"` // the loss, or whatever a trainer reports
	Staleness *Staleness         `json:"staleness,omitempty"`
	Prune     *PrunedRound       `json:"prune,omitempty"`
	Privacy   *Privacy           `json:"privacy,omitempty"`
	Scores
	ScoredRound int `json:"scored_round,omitempty"` // if the scores are of an earlier round's model
}

// Staleness is how many rounds old a round's updates were.
type Staleness struct {
	Mean    float64 `json:"mean"`
	Max     int     `json:"max"`
	Dropped int64   `json:"dropped_updates"` // so far, for being too old
}

// Totals are what a job has used so far.
type Totals struct {
	Updates          int64   `json:"updates"`
	SimulatedSeconds float64 `json:"simulated_seconds"`
	BytesUp          int64   `json:"bytes_up"`
	BytesDown        int64   `json:"bytes_down"`
}

// Scores are a model's metrics on the splits that have rows.
type Scores struct {
	Validation *metric.Report `json:"validation,omitempty"`
	Test       *metric.Report `json:"test,omitempty"`
}

// OwnScores are those that a site of a masked job keeps to itself.
type OwnScores struct {
	Round int `json:"round"`
	Scores
}

// The reasons that a job stops.
const (
	ByRounds   = "rounds"
	ByUpdates  = "updates"
	Converged  = "converged"
	ByTarget   = "target"
	ByPatience = "patience"
	ByTime     = "time"
	ByPrivacy  = "privacy"
)

// WeightedMeans labels the metrics of trainers: each is the mean of the sites' values, weighted by their rows.
const WeightedMeans = "means_weighted_by_rows"

// Noised labels the metrics of a job with differential privacy, if they are of the sites' rows.
const Noised = "noised"

// Privacy is what a site has spent so far or, of a job, the most that any has.
type Privacy struct {
	Epsilon         float64 `json:"epsilon"`
	Delta           float64 `json:"delta"`
	NoiseMultiplier float64 `json:"noise_multiplier,omitempty"` // of a site's training
}

// Summary describes a finished run.
type Summary struct {
	Format       int      `json:"format"`
	Job          string   `json:"job"`
	ID           string   `json:"id,omitempty"`      // at its coordinator
	Task         job.Task `json:"task,omitempty"`    // not known of a trainer's model
	Metrics      string   `json:"metrics,omitempty"` // WeightedMeans or Noised, unless they are exactly those of the pooled rows
	Stopped      string   `json:"stopped"`
	Rounds       int      `json:"rounds"`
	BestRound    int      `json:"best_round,omitempty"` // whose model was kept, under stop.patience or if it met the target late
	TrainSeconds float64  `json:"train_seconds"`
	Totals
	*Work
	DroppedUpdates *int64     `json:"dropped_updates,omitempty"`
	Prune          *PrunedRun `json:"prune,omitempty"`
	Privacy        *Privacy   `json:"privacy,omitempty"`
	ModelSHA256    string     `json:"model_sha256"`
	Scores
	Sites    map[string]*Site  `json:"sites"`
	Files    map[string]string `json:"files,omitempty"` // by each path that a simulation read: its source.Fingerprint
	Warnings []string          `json:"warnings,omitempty"`
}

// Work is a parameter server's part of a summary.
type Work struct {
	Steps         int64   `json:"steps"`
	RowsPerSecond float64 `json:"rows_per_second"` // of TrainSeconds
	Workers       int     `json:"workers"`
	Threads       int     `json:"threads"` // of the first shard
	Partitions    int     `json:"partitions"`
	Shards        int     `json:"shards"`
}

// Partway tells how far a long round has come.
type Partway struct {
	Round int     `json:"round"`
	Share float64 `json:"share"`
	Loss  float64 `json:"loss"` // smoothed
}

// Site is one member's part of a summary.
type Site struct {
	Rows      int64            `json:"rows"`
	TrainRows int64            `json:"train_rows"`
	Classes   map[string]int64 `json:"classes,omitempty"` // over all its rows
	External  bool             `json:"external,omitempty"`
	Joined    int              `json:"joined_round,omitempty"`  // its first, if it came late
	Left      int              `json:"left_round,omitempty"`    // the first without it
	Profile   []float64        `json:"prune_profile,omitempty"` // the change in its score at each level from 1
	Privacy   *Privacy         `json:"privacy,omitempty"`
	*Participation
	Scores
}

// Participation is a site's in an asynchronous job.
type Participation struct {
	Updates     int64   `json:"updates"`
	UpdateShare float64 `json:"update_share"`
	Staleness   float64 `json:"staleness"` // the mean
	Dropped     int64   `json:"dropped_updates"`
}

// Start tells what the sites have agreed, before the first round.
type Start struct {
	Schema  *data.Schema     `json:"schema"`
	Model   string           `json:"model"` // in words
	Sites   map[string]*Site `json:"sites"`
	Rounds  int              `json:"rounds"`            // at most
	Privacy string           `json:"privacy,omitempty"` // in words
}

// Result is a finished run.
type Result struct {
	Summary      *Summary
	Model        *model.Model
	Coefficients []Coefficient // of an exact regression; Read leaves them out
	Steps        []Step        // of a parameter server; likewise
	Worth        *value.Worth  // of a valuation's training
	Stats        *Stats        // in place of all else, if the job only describes its sites
}

// Write stores a result, with its report. The summary goes last, so a folder that has one is complete.
func (r *Result) Write(dir string, report func(io.Writer) error) error {
	file, err := r.Model.File()
	if err != nil {
		return err
	}
	err = disk.Replace(filepath.Join(dir, model.FileName), func(w io.Writer) error {
		_, err := file.WriteTo(w)
		return err
	})
	if err != nil {
		return err
	}
	if err := r.writeTables(dir); err != nil {
		return err
	}
	if err := disk.Replace(filepath.Join(dir, ReportFile), report); err != nil {
		return err
	}
	return disk.Replace(filepath.Join(dir, SummaryFile), func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(r.Summary)
	})
}

// Read returns the result in a folder, or nil if its run has not finished.
func Read(ctx context.Context, dir string) (*Result, error) {
	summary, err := ReadSummary(dir)
	if summary == nil {
		return nil, err
	}
	r := &Result{Summary: summary}
	r.Model, err = model.Load(ctx, dir)
	return r, err
}

// ReadSummary is Read without the model.
func ReadSummary(dir string) (*Summary, error) {
	path := filepath.Join(dir, SummaryFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fault.Unreadable(path, err)
	}
	summary := &Summary{}
	err = json.Unmarshal(content, summary)
	if summary.Format > Format {
		return nil, fault.Input("%s: %w", path, fault.Newer("run folder", summary.Format, Format))
	}
	if err != nil {
		return nil, fault.Input("%s: the file is damaged (%w); run the job again into another folder", path, err)
	}
	return summary, nil
}
