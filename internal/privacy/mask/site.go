package mask

import (
	"crypto/ecdh"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/tensor"
)

// Guard is who a site is, and whom it will be summed with.
type Guard struct {
	Job      string // the same at all sites of a job, and of no other
	Identity ed25519.PublicKey
	Sign     func(text []byte) []byte
	Least    int                                      // inputs in a sum, beyond the threshold
	Admit    func(site string, identity []byte) error // if set, it must pass every peer
}

// Site is one site's half of a job's sums. It trusts nothing that it is given, and serves one call at a time.
type Site struct {
	Guard

	name             string
	secret           []byte
	sealing, masking *ecdh.PrivateKey
	memory           *Memory
	store            func(*Memory) error
	peers            map[string]*peer
}

// peer is a site whose advert has been verified.
type peer struct {
	advert           string
	sealing, masking []byte // the secrets agreed with it
}

const offeredKey = "offered key"

// NewSite starts or resumes a site's part in a job. All its keys derive from secret, which must be random, and stored. store must be durable.
func NewSite(name string, secret []byte, memory *Memory, store func(*Memory) error) *Site {
	return &Site{
		name: name, secret: secret, memory: memory, store: store, peers: map[string]*peer{},
		sealing: agreementKey(secret, "sealing key"), masking: agreementKey(secret, "masking key"),
	}
}

// Advert returns the site's public keys.
func (s *Site) Advert() *Advert {
	a := &Advert{Site: s.name, Identity: s.Identity, Sealing: s.sealing.PublicKey().Bytes(), Masking: s.masking.PublicKey().Bytes()}
	a.Signature = s.Sign([]byte(a.signed(s.Job)))
	return a
}

// enter checks a sum's cohort, and returns the memory as it would be with it.
func (s *Site) enter(sum *Sum) (*Memory, error) {
	next, err := s.memory.in(sum.Round)
	if err != nil {
		return nil, err
	}
	if err := s.checkCount(len(sum.Cohort), job.LeastMasked); err != nil {
		return nil, err
	}
	if len(sum.Cohort) > job.MostMasked || !rises(sum.sites()) || sum.Place(s.name) < 0 {
		return nil, errMalformed
	}
	for i := range sum.Cohort {
		if err := s.meet(&sum.Cohort[i], next); err != nil {
			return nil, fmt.Errorf("it refuses the keys given for site %s: %w", fault.Quote(sum.Cohort[i].Site), err)
		}
	}
	return next, nil
}

var errMalformed = errors.New("it refuses a sum whose lists of sites are malformed")

func (s *Site) checkCount(sites, needed int) error {
	switch {
	case sites < s.Least && s.Least > needed:
		return fmt.Errorf("it refuses a sum of %d sites, since its policy.min_cohort is %d", sites, s.Least)
	case sites < needed:
		return fmt.Errorf("it refuses a sum of %d sites, since masking needs %d", sites, needed)
	}
	return nil
}

func (s *Site) meet(a *Advert, memory *Memory) (err error) {
	text := a.signed(s.Job)
	if first, known := memory.Peers[a.Site]; known && first != text {
		return errors.New("they have changed within the job")
	}
	if s.Admit != nil && a.Site != s.name {
		if err := s.Admit(a.Site, a.Identity); err != nil {
			return err
		}
	}
	if memory.Peers[a.Site] = text; s.peers[a.Site] != nil && s.peers[a.Site].advert == text {
		return nil
	}
	if a.Site == s.name && text != s.Advert().signed(s.Job) {
		return errors.New("they are not its own; if it has lost its folder, submit the job anew")
	}
	p := &peer{advert: text}
	if err = a.verify(text, a.Signature); err == nil {
		p.sealing, err = agree(s.sealing, a.Sealing)
	}
	if err == nil {
		p.masking, err = agree(s.masking, a.Masking)
	}
	if err == nil {
		s.peers[a.Site] = p
	}
	return err
}

func (s *Site) remember(next *Memory) error {
	if err := s.store(next); err != nil {
		return err
	}
	s.memory = next
	return nil
}

// Share begins a sum that may lose sites.
func (s *Site) Share(sum *Sum) (*Shares, error) {
	memory, err := s.enter(sum)
	if err != nil {
		return nil, err
	}
	id := sum.digest()
	offer := Offer{Site: s.name, Key: agreementKey(s.secretOf(id, keySecret), offeredKey).PublicKey().Bytes(), Least: s.Least, Quorum: memory.quorumFor(id, sum.Op)}
	offer.Signature = s.Sign([]byte(offer.signed(id)))
	sealed := s.split(id, len(sum.Cohort))
	for i, to := range sum.Cohort {
		aead, nonce := sealer(s.peers[to.Site].sealing, id, s.name, to.Site)
		sealed[i] = aead.Seal(nil, nonce, sealed[i], nil)
	}
	return &Shares{offer, sealed}, nil
}

// Masks hide one input.
type Masks struct {
	site    *Site
	sum     string
	use     Masked
	memory  *Memory
	streams []stream
}

func (s *Site) begin(roll *Roll, task string) (*Masks, error) {
	next, err := s.enter(&roll.Sum)
	return &Masks{site: s, sum: roll.Sum.digest(), use: Masked{Roll: roll.digest(), Input: task}, memory: next}, err
}

// WholeMasks returns those of a sum that needs every site. task must identify all that the input is computed from.
// The coordinator can finish such a sum unseen, so all of one kind in a job must have the same cohort.
func (s *Site) WholeMasks(sum *Sum, task, kind string) (*Masks, error) {
	m, err := s.begin(&Roll{Sum: *sum}, task)
	if err != nil {
		return nil, err
	}
	if err := checkSame(m.memory.Cohorts[kind], sum.sites()); err != nil {
		return nil, err
	}
	m.memory.Cohorts[kind] = sum.sites()
	for _, peer := range sum.Cohort {
		if peer.Site != s.name {
			m.streams = append(m.streams, pairStream(s.peers[peer.Site].masking, m.sum, task, s.name, peer.Site))
		}
	}
	return m, nil
}

// Masks is WholeMasks for a sum that may lose sites. An op has one set of survivors in a round, however often it is summed.
func (s *Site) Masks(roll *Roll, task string) (*Masks, error) {
	m, err := s.begin(roll, task)
	if err != nil {
		return nil, err
	}
	offered := roll.offered()
	if !rises(offered) || !slices.Contains(offered, s.name) || slices.ContainsFunc(offered, func(site string) bool { return roll.Place(site) < 0 }) {
		return nil, errMalformed
	}
	if err = s.checkCount(len(offered), roll.Needed()); err == nil && m.memory.Masked[m.sum].Roll != m.use.Roll { // else it only repeats itself
		err = checkSame(m.memory.Survivors[roll.Op], offered)
	}
	if err != nil {
		return nil, err
	}
	if m.use.Op, m.use.Threshold = roll.Op, Threshold(len(roll.Cohort)); roll.Quorum() < m.memory.quorumFor(m.sum, roll.Op) {
		return nil, ErrUsed
	}
	key := agreementKey(s.secretOf(m.sum, keySecret), offeredKey)
	m.streams = []stream{selfStream(s.secretOf(m.sum, selfSecret), task)}
	for _, offer := range roll.Offers {
		var agreed []byte
		if err = roll.Cohort[roll.Place(offer.Site)].verify(offer.signed(m.sum), offer.Signature); err == nil && offer.Site != s.name {
			agreed, err = agree(key, offer.Key)
			m.streams = append(m.streams, pairStream(agreed, m.sum, task, s.name, offer.Site))
		}
		if err != nil {
			return nil, fmt.Errorf("it refuses the mask key given for site %s: %w", fault.Quote(offer.Site), err)
		}
	}
	return m, nil
}

// Apply masks an input in place. The site must have done nothing else since it made the masks.
func (m *Masks) Apply(input []int64, threads int) error {
	// The hash stays at the site, and only tells an input from another that the same task has given.
	use := m.use
	use.Input += fmt.Sprintf(" %x", xxhash.Sum64(tensor.Bytes(input)))
	if before, used := m.memory.Masked[m.sum]; used && before != use {
		return ErrUsed
	}
	for sum, earlier := range m.memory.Masked {
		if earlier.Op == use.Op && use.Op != "" {
			earlier.GivenUp = true
			m.memory.Masked[sum] = earlier
		}
	}
	m.memory.Masked[m.sum] = use
	if err := m.site.remember(m.memory); err != nil {
		return err
	}
	apply(input, m.streams, threads)
	return nil
}

// judge checks a verdict on a sum whose input the site has masked.
func (s *Site) judge(v *Verdict) (*Memory, error) {
	next, err := s.enter(&v.Sum)
	if err != nil {
		return nil, err
	}
	if use := next.Masked[v.Sum.digest()]; use.Op == "" || use.GivenUp || use.Roll != v.Roll.digest() {
		return nil, errors.New("it refuses to unmask a sum that is not the last that it has masked an input for, with those peers")
	}
	offered := v.offered()
	if !rises(v.Survivors) || !v.survives(s.name) || slices.ContainsFunc(v.Survivors, func(site string) bool { return !slices.Contains(offered, site) }) {
		return nil, errMalformed
	}
	return next, errors.Join(s.checkCount(len(v.Survivors), v.Needed()), checkSame(next.Survivors[v.Op], v.Survivors))
}

// Confirm signs a verdict, which is then final.
func (s *Site) Confirm(v *Verdict) ([]byte, error) {
	next, err := s.judge(v)
	if err != nil {
		return nil, err
	}
	next.Survivors[v.Op] = v.Survivors
	if err := s.remember(next); err != nil {
		return nil, err
	}
	return s.Sign([]byte(v.digest())), nil
}

// Reveal returns one share for each offer, once the site and a majority of the cohort have confirmed the verdict.
func (s *Site) Reveal(u *Unmasking) ([][]byte, error) {
	next, err := s.judge(&u.Verdict)
	if err != nil {
		return nil, err
	}
	verdict, sum, lacking := u.digest(), u.Sum.digest(), u.Quorum()
	for _, site := range u.Survivors {
		if signature := u.Confirmations[site]; lacking > 0 && signature != nil && u.Cohort[u.Place(site)].verify(verdict, signature) == nil {
			lacking--
		}
	}
	if lacking > 0 || next.Survivors[u.Op] == nil {
		return nil, errors.New("it reveals no share until it and a majority of the cohort have confirmed the same survivors")
	}
	if len(u.Sealed) != len(u.Offers) {
		return nil, errMalformed
	}
	shares := make([][]byte, len(u.Offers))
	for i, offer := range u.Offers {
		aead, nonce := sealer(s.peers[offer.Site].sealing, sum, offer.Site, s.name)
		both, err := aead.Open(nil, nonce, u.Sealed[i], nil)
		if err != nil || len(both) != 2*shareBytes {
			return nil, fmt.Errorf("it cannot open the shares given for site %s", fault.Quote(offer.Site))
		}
		if shares[i] = both[:shareBytes:shareBytes]; u.survives(offer.Site) {
			shares[i] = both[shareBytes:]
		}
	}
	return shares, nil
}
