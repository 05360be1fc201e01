package fed

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/kernel"
	"github.com/consort-fl/consort/internal/metric"
	"github.com/consort-fl/consort/internal/privacy/mask"
	"github.com/consort-fl/consort/internal/tensor"
)

// The coordinator's half of a masked sum.

// rollKey names the note by which a task says whom its reply is masked with.
const rollKey = "mask"

// maskedReply stands for a summand.
type maskedReply struct {
	Words  []int64  `json:"words"`
	Public []int64  `json:"public"`
	Names  []string `json:"names,omitempty"` // of a trainer's metrics
}

// adverts are the keys of the sites that have been in a sum.
var adverts = Kept[map[string]mask.Advert]{Name: "mask keys"}

// errSpoilt is of a total that honest sites cannot have given.
var errSpoilt = errors.New("the masked sum is not usable, and its masks hide which site is at fault")

// isWhole reports whether an op's masked sums need every site.
func (op *Op[In, Out]) isWhole(j *job.Job) bool { return op.NeedsAll || !j.Descends() }

// taskDigest covers all that the sites of a sum compute from, beside their own rows and state.
func taskDigest(input *Message, shared map[string]*Message) string {
	lines := []byte(input.Hash())
	for _, name := range slices.Sorted(maps.Keys(shared)) {
		lines = fmt.Appendf(lines, "\n%q %s", name, shared[name].Hash())
	}
	return fmt.Sprintf("%x", sha256.Sum256(lines))
}

func (op *Op[In, Out]) sumMasked(ctx context.Context, r *Round, sites []string, in *In, total *Out, show func(string, *Out)) (int, error) {
	fixed := r.journal.survivors[op.Name]
	if sites = slices.Sorted(slices.Values(sites)); fixed != nil {
		sites = fixed
	}
	if len(sites) < job.LeastMasked {
		return 0, fmt.Errorf("round %d has %d sites to sum, and %s", r.Number, len(sites), job.TooFewToMask)
	}
	verdict := &mask.Verdict{Roll: mask.Roll{Sum: mask.Sum{ID: TaskID{r.Number, r.journal.attempt, r.books.Sequence}.String(), Op: op.Name, Round: r.Number}}}
	isWhole := op.isWhole(r.job)
	b := r.newBarrier(len(sites), true)
	if !isWhole && fixed == nil { // it goes on without those that leave, since trying again may be impossible by then
		b.needed = func(staying int) int { return max(r.job.Members.Needed(staying), verdict.Needed()) }
	}
	sealed, words, names := map[string][][]byte{}, op.words(r, total), map[string]bool{}
	input, err := op.encodeInput(in)
	if err == nil {
		sites, err = b.enrol(ctx, sites, &verdict.Sum)
	}
	if err == nil && !isWhole {
		sites, err = b.share(ctx, sites, &verdict.Roll, sealed)
	}
	if err == nil {
		err = op.gatherMasked(ctx, b, sites, input, verdict, words, func(site string, public *Out, reply *maskedReply) {
			show(site, public)
			for _, name := range reply.Names {
				names[name] = true
			}
		})
	}
	if short, ok := errors.AsType[*QuorumError](err); ok && fixed != nil && short.hasLeavers() {
		short.Final = true
		return 0, fmt.Errorf("%w\nan earlier try has fixed this round's sites, and a sum of fewer would give a site's update away; submit the job anew", short)
	}
	if err == nil && !isWhole {
		err = r.unmask(ctx, verdict, sealed, words, taskDigest(input, r.books.shared))
	}
	if err != nil {
		return 0, err
	}
	b.tell()
	err = addWords(total, words, layoutOf(r.job, len(verdict.Cohort)), slices.Sorted(maps.Keys(names)), len(verdict.Survivors))
	if err == nil && op.Check != nil {
		err = op.Check(in, total)
	}
	if err != nil {
		return 0, fmt.Errorf("round %d: %w: %w", r.Number, errSpoilt, err)
	}
	return len(verdict.Survivors), nil
}

// words returns zeros to add masked replies to. They are valid until the next sum.
func (op *Op[In, Out]) words(r *Round, total *Out) []int64 {
	length := wordsIn(total, layoutOf(r.job, 0))
	*r.spareWords = tensor.Sized(*r.spareWords, length)
	clear(*r.spareWords)
	return *r.spareWords
}

// enrol fills in a sum's cohort, asking the sites whose keys are not known yet. It returns their names.
func (b *barrier) enrol(ctx context.Context, sites []string, sum *mask.Sum) ([]string, error) {
	known := map[string]mask.Advert{}
	if b.books.kept[adverts.Name] != nil {
		kept, err := adverts.In(b)
		if err != nil {
			return nil, err
		}
		known = *kept
	}
	isKnown := func(site string) bool { return known[site].Site != "" }
	if strangers := slices.DeleteFunc(slices.Clone(sites), isKnown); len(strangers) > 0 {
		op := keysOp.Expecting(func(site string, out *mask.Advert) error { return out.Check(site) })
		err := op.ask(ctx, b, strangers, &struct{}{}, nil, func(site string, out *mask.Advert) error {
			known[site] = *out
			return nil
		})
		if err == nil {
			err = adverts.Keep(b.Round, &known)
		}
		if err != nil {
			return nil, err
		}
	}
	sites = slices.DeleteFunc(slices.Clone(sites), func(site string) bool { return !isKnown(site) })
	for _, site := range sites {
		sum.Cohort = append(sum.Cohort, known[site])
	}
	return sites, nil
}

// share fills in a roll's offers, and the shares that each of those sites has sealed. It returns their names.
func (b *barrier) share(ctx context.Context, sites []string, roll *mask.Roll, sealed map[string][][]byte) (offered []string, err error) {
	op := shareOp.Expecting(func(site string, out *mask.Shares) error {
		return errors.Join(out.Check(len(roll.Cohort)), roll.CheckOffer(site, &out.Offer))
	})
	err = op.ask(ctx, b, sites, &roll.Sum, nil, func(site string, out *mask.Shares) error {
		offered, roll.Offers, sealed[site] = append(offered, site), append(roll.Offers, out.Offer), out.Sealed
		return nil
	})
	return offered, err
}

// gatherMasked adds the sites' masked replies to words, and fills in the verdict's survivors.
func (op *Op[In, Out]) gatherMasked(ctx context.Context, b *barrier, sites []string, input *Message, verdict *mask.Verdict, words []int64, each func(string, *Out, *maskedReply)) error {
	input, err := input.withNote(rollKey, &verdict.Roll)
	if err != nil {
		return err
	}
	var reply *maskedReply
	var public *Out
	return b.pass(ctx, pass{
		sites: sites,
		task: func(site string) (*Task, error) {
			task := op.task(site, input)
			task.ReplySize = 8 * int64(len(words))
			return task, nil
		},
		accept: func(site string, output *Message) error {
			reply, public = &maskedReply{}, new(Out)
			if err := output.Decode(reply); err != nil {
				return err
			}
			fields := publicFields(public)
			if len(reply.Words) != len(words) || len(reply.Public) != len(fields) {
				return fmt.Errorf("it has %d masked values and %d public ones, not %d and %d", len(reply.Words), len(reply.Public), len(words), len(fields))
			}
			for i, field := range fields {
				*field = reply.Public[i]
			}
			if err := metric.CheckNames(reply.Names); err != nil || op.expect == nil {
				return err
			}
			return op.expect(site, public)
		},
		take: func(site string) error {
			kernel.AddWords(words, reply.Words)
			verdict.Survivors = append(verdict.Survivors, site)
			each(site, public, reply)
			return nil
		},
	})
}

// unmask makes a verdict final, and has enough of its survivors reveal their shares.
func (r *Round) unmask(ctx context.Context, verdict *mask.Verdict, sealed map[string][][]byte, words []int64, task string) error {
	entry, err := r.journal.observe(survivorsEntry, func(e *Entry) error {
		e.Op, e.Roster = verdict.Op, verdict.Survivors
		return nil
	})
	if err != nil {
		return err
	}
	if !slices.Equal(entry.Roster, verdict.Survivors) {
		return errReplayDiffers
	}
	b := r.newBarrier(len(verdict.Survivors), true)
	b.short.Needed, b.isAside = verdict.Quorum(), true
	confirmations, revealed := map[string][]byte{}, map[string][][]byte{}
	confirm := confirmOp.Expecting(func(site string, out *confirmation) error { return verdict.CheckConfirmation(site, out.Signature) })
	err = confirm.ask(ctx, b, verdict.Survivors, verdict, nil, func(site string, out *confirmation) error {
		confirmations[site] = out.Signature
		return nil
	})
	if err != nil {
		return err
	}
	var out *revelation
	err = b.pass(ctx, pass{
		sites: slices.Sorted(maps.Keys(confirmations)),
		task: func(site string) (*Task, error) {
			in := &mask.Unmasking{Verdict: *verdict, Confirmations: confirmations}
			for _, offer := range verdict.Offers {
				in.Sealed = append(in.Sealed, sealed[offer.Site][verdict.Place(site)])
			}
			input, err := revealOp.encodeInput(in)
			return revealOp.task(site, input), err
		},
		accept: func(_ string, output *Message) error {
			out = &revelation{}
			if err := output.Decode(out); err != nil {
				return err
			}
			return verdict.CheckRevealed(out.Shares)
		},
		take: func(site string) error {
			revealed[site] = out.Shares
			return nil
		},
	})
	if err != nil {
		return err
	}
	if err := verdict.Unmask(words, task, revealed, runtime.GOMAXPROCS(0)); err != nil {
		return fmt.Errorf("round %d: %w: %w", r.Number, errSpoilt, err)
	}
	return nil
}
