package run

// PrunedRound is what a pruned round has cost.
type PrunedRound struct {
	Level    int      `json:"level"`
	Sparsity float64  `json:"sparsity"` // of an update's prunable weights
	BytesUp  int64    `json:"bytes_up"` // of its updates
	Passes   int64    `json:"passes"`   // local trainings, at all its sites
	Reward   *float64 `json:"reward,omitempty"`
}

// PrunedRun is the same for a whole run.
type PrunedRun struct {
	Levels      []int    `json:"rounds_at_level"`
	UploadShare float64  `json:"upload_share"` // an update's size, of one at level 0; the mean over the rounds
	Passes      int64    `json:"passes"`       // with the probe's
	Reward      *float64 `json:"reward,omitempty"`
}

// Add counts a round whose updates had a share of the full size.
func (p *PrunedRun) Add(round *PrunedRound, share float64) {
	p.Levels[round.Level]++
	rounds := 0
	for _, count := range p.Levels {
		rounds += count
	}
	p.UploadShare += (share - p.UploadShare) / float64(rounds)
	p.Passes += round.Passes
}
