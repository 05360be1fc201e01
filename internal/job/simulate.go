package job

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// Group is some simulated sites: those named, or else a share of them, drawn at random.
type Group struct {
	Share float64  `json:"share" range:"(0,1]"`
	Sites []string `json:"sites"`
}

// Delay is the virtual time that a group of sites take over a training task.
type Delay struct {
	Group
	Seconds      float64 `json:"seconds" default:"1" range:"[0,1e6]"` // on average
	Distribution string  `json:"distribution" oneof:"fixed uniform exponential lognormal"`
	Spread       float64 `json:"spread" range:"(0,10]"`
	Rows         int     `json:"rows" range:"[1,)"` // if set, Seconds is for this many
	UploadMbps   float64 `json:"upload_mbps" range:"[1e-3,)"`
	DownloadMbps float64 `json:"download_mbps" range:"[1e-3,)"`
}

// The types of fault.
const (
	Dropouts   = "dropout"
	FlipLabels = "flip_labels"
	Corrupt    = "corrupt"
)

// Fault is what goes wrong at a group of simulated sites.
type Fault struct {
	Type string `json:"type" oneof:"dropout flip_labels corrupt" flags:"required"`
	Group
	Probability float64       `json:"probability" when:"dropout flip_labels" default:"1" range:"(0,1]"` // per task, or per row
	After       time.Duration `json:"after" when:"dropout"`
	Scale       float64       `json:"scale" when:"corrupt" default:"-5"`             // of the true update
	Noise       float64       `json:"noise" when:"corrupt" default:"0" range:"[0,)"` // the standard deviation of what is added
}

// FaultsAt lists a site's faults of one type. The simulator has drawn each group's sites, and sorted them. A deployed job has none.
func (j *Job) FaultsAt(site, faultType string) (faults []*Fault) {
	for i := range j.Simulate.Faults {
		if fault := &j.Simulate.Faults[i]; fault.Type == faultType {
			if _, found := slices.BinarySearch(fault.Sites, site); found {
				faults = append(faults, fault)
			}
		}
	}
	return faults
}

func (s *Simulate) fillConditions() {
	if s.Delays == nil {
		s.Delays = []Delay{{Seconds: 1}}
	}
	for i := range s.Delays {
		delay := &s.Delays[i]
		if delay.Sites == nil && delay.Share == 0 {
			delay.Share = 1
		}
		if delay.hasSpread() && delay.Spread == 0 {
			delay.Spread = 0.5
		}
	}
}

func (d *Delay) hasSpread() bool { return d.Distribution == "uniform" || d.Distribution == "lognormal" }

func (g *Group) validate(d *decoder, key string) {
	if (g.Share > 0) == (len(g.Sites) > 0) && !d.failedWithin(key) {
		d.errorf(key, "needs either share, such as 0.2, or a list of sites")
	}
}

func (j *Job) validateConditions(d *decoder) {
	shares, named, isServer := 0.0, map[string]bool{}, j.Strategy.Type == ParameterServer
	for i, delay := range j.Simulate.Delays {
		key := fmt.Sprint("simulate.delays.", i)
		delay.validate(d, key)
		switch shares += delay.Share; {
		case delay.Spread > 0 && !delay.hasSpread():
			d.errorf(key+".spread", "applies only to the distributions uniform and lognormal; remove it")
		case delay.Spread > 1 && delay.Distribution == "uniform":
			d.errorf(key+".spread", "must be at most 1, or a task could take less than no time")
		case isServer && delay.UploadMbps+delay.DownloadMbps > 0:
			d.errorf(key, "a parameter server's bandwidth is not simulated; remove it")
		}
		for _, site := range delay.Sites {
			if named[site] {
				d.errorf(key+".sites", "names a site that has a delay already; keep it in one group")
			}
			named[site] = true
		}
	}
	if shares > 0 && math.Abs(shares-1) > 1e-6 && !d.failedWithin("simulate.delays") {
		d.errorf("simulate.delays", "the shares add up to %.6g; make them add up to 1", shares)
	}
	for i, fault := range j.Simulate.Faults {
		key := fmt.Sprint("simulate.faults.", i)
		if fault.validate(d, key); fault.Type == Corrupt && !j.TrainsLocally() || fault.Type == FlipLabels && isServer {
			d.errorf(key+".type", "%s is not simulated under the strategy %s; remove it", fault.Type, j.Strategy.Type)
		}
	}
}

// Simulate is the part of a job that only the simulator reads.
type Simulate struct {
	Sites map[string]SiteSources `json:"sites"`
	Sources
	Partition *Partition `json:"partition"`
	Delays    []Delay    `json:"delays"`
	Faults    []Fault    `json:"faults"`
}

// Partition deals one source out to sites.
type Partition struct {
	Type    string  `json:"type" default:"iid" oneof:"iid dirichlet classes sizes column" flags:"short"`
	Sites   int     `json:"sites" when:"iid dirichlet classes sizes" default:"4" range:"[1,1e6]"`
	Alpha   float64 `json:"alpha" when:"dirichlet" default:"0.5" range:"[1e-6,1e6]"`
	PerSite int     `json:"per_site" when:"classes" default:"2" range:"[1,1e6]"`
	Skew    float64 `json:"skew" when:"sizes" default:"1" range:"[0,100]"`
	Column  string  `json:"column" when:"column" flags:"required"`
	Seed    int64   `json:"seed" when:"iid dirichlet classes sizes" default:"0"`
}
