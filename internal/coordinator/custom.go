package coordinator

import (
	"context"
	"errors"
	"slices"

	"connectrpc.com/connect/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/store"
	"github.com/consort-fl/consort/internal/wire"
)

// customService is the calls of custom jobs: here their members, and in letters.go their messages.
type customService struct{ *Coordinator }

func (s customService) CreateCustomJob(ctx context.Context, request *wire.CreateCustomJobRequest) (*wire.CreateCustomJobResponse, error) {
	if err := errors.Join(request.Job.Check(), wire.CheckCall(request.Call)); err != nil {
		return nil, err
	}
	j := &wire.CustomJob{Name: request.Job.Name, Topology: request.Job.Topology, Definition: request.Job.Definition, Allowed: request.Job.Allowed, Owner: callerOf(ctx).Name}
	first := &ledger.Entry{
		SHA256: wire.Hash(j.Definition), Size: int64(len(j.Definition)), Terms: j.Terms(), Call: request.Call,
		Metadata: map[string]string{"name": j.Name, "topology": j.Topology},
	}
	if before, err := s.entryAt(ctx, j.Name, 0); err == nil && before.Call == first.Call && before.Terms == first.Terms {
		return &wire.CreateCustomJobResponse{}, nil
	}
	if err := s.checkQuota(ctx, callerOf(ctx).Name); err != nil {
		return nil, err
	}
	stored := &store.Job{ID: j.Name, Kind: wire.CustomKind, Name: j.Name, Owner: j.Owner, Open: len(j.Allowed) == 0, Created: s.Now(), State: wire.Running}
	err := s.createJob(ctx, stored, j.Allowed, map[string]proto.Message{customPart: j, outlinePart: &wire.CustomJob{Topology: j.Topology}}, first)
	if errors.Is(err, store.ErrTaken) {
		err = refuse(connect.CodeAlreadyExists, wire.NameTaken, "the name %s belongs to another job; choose another", j.Name)
	}
	return &wire.CreateCustomJobResponse{}, err
}

// customJobOf is jobOf for a custom job.
func (s customService) customJobOf(ctx context.Context, id string, least relation) (*store.Job, error) {
	j, err := s.jobOf(ctx, id, least)
	if err == nil && j.Kind != wire.CustomKind {
		return nil, fault.Input("the job %s is not a custom one; its sites' agents take part in it", j.ID)
	}
	return j, err
}

func (s customService) describeCustom(ctx context.Context, j *store.Job, part string) (*wire.CustomJob, error) {
	shown := &wire.CustomJob{}
	if err := s.readPart(ctx, j.ID, part, shown); err != nil {
		return nil, err
	}
	m, err := s.store.Member(ctx, j.ID, callerOf(ctx).Name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	shown.Name, shown.Owner, shown.State, shown.Round, shown.Created = j.ID, j.Owner, j.State, int32(j.Round), timestamppb.New(j.Created)
	shown.Joined = m != nil && m.State == wire.Joined
	return shown, nil
}

func (s customService) ListCustomJobs(ctx context.Context, _ *wire.ListCustomJobsRequest) (*wire.ListCustomJobsResponse, error) {
	jobs, err := s.store.Jobs(ctx, store.Filter{Kinds: []string{wire.CustomKind}})
	response := &wire.ListCustomJobsResponse{}
	for _, j := range jobs {
		if r, err := s.relationOf(ctx, j); err != nil {
			return nil, err
		} else if r == outsider {
			continue
		}
		shown, err := s.describeCustom(ctx, j, outlinePart)
		if err != nil {
			return nil, err
		}
		response.Jobs = append(response.Jobs, shown)
	}
	return response, err
}

func (s customService) GetCustomJob(ctx context.Context, request *wire.GetCustomJobRequest) (*wire.GetCustomJobResponse, error) {
	j, err := s.customJobOf(ctx, request.JobId, welcome)
	if err != nil {
		return nil, err
	}
	shown, err := s.describeCustom(ctx, j, customPart)
	return &wire.GetCustomJobResponse{Job: shown}, err
}

// earlier returns the entry that a call has made before, or nil. It fails if that was another request, or else if the job has stopped.
func (a *amendment) earlier(e *ledger.Entry) (*ledger.Entry, error) {
	if err := wire.CheckCall(e.Call); err != nil {
		return nil, err
	}
	before, err := a.Tagged(e.Tag())
	switch {
	case errors.Is(err, store.ErrNotFound) && a.job.State != wire.Running:
		return nil, hasStopped(a.job)
	case errors.Is(err, store.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	}
	if e.Terms = before.Terms; before.Kind != e.Kind || before.State != e.State || before.Subject != e.Subject ||
		!slices.Equal(before.SignedText(a.job.ID), e.SignedText(a.job.ID)) {
		return nil, refuse(connect.CodeAlreadyExists, wire.CallReused, "the ID %s was used for another message, entry %d, which stands", fault.Quote(e.Call), before.ID)
	}
	return before, nil
}

func hasStopped(j *store.Job) error {
	return refuse(connect.CodeFailedPrecondition, wire.HasStopped, "the job %s has stopped, and is %s", j.ID, j.State)
}

// checkMember takes the result of looking an account up among a job's members.
func checkMember(j *store.Job, name string, m *store.Member, err error) error {
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return err
	case err == nil && m.State == wire.Joined:
		return nil
	case err == nil && m.State == wire.Expelled:
		return refuse(connect.CodeFailedPrecondition, wire.WasExpelled, "%s was expelled from the job %s", fault.Quote(name), j.ID)
	}
	return notMember(j, name)
}

func (a *amendment) presentMember(name string) (*store.Member, error) {
	m, err := a.Member(name)
	return m, checkMember(a.job, name, m, err)
}

func (s customService) Join(ctx context.Context, request *wire.JoinRequest) (*wire.JoinResponse, error) {
	who := callerOf(ctx)
	if _, err := s.customJobOf(ctx, request.JobId, welcome); err != nil {
		return nil, err
	}
	return &wire.JoinResponse{}, s.amend(ctx, request.JobId, func(a *amendment) error {
		e := a.memberEntry(who.Name, who.Name, wire.Joined)
		e.Call = request.Call
		if before, err := a.earlier(e); before != nil || err != nil {
			return err
		}
		members, err := a.Members()
		if err != nil {
			return err
		}
		m, listed := &store.Member{Site: who.Name}, slices.Index(namesOf(members), who.Name)
		if listed >= 0 {
			m = members[listed]
		}
		switch {
		case who.Name == a.job.Owner:
			return fault.Input("%s owns the job %s, and so cannot be a member; join with another account", who.Name, a.job.ID)
		case m.State == wire.Joined:
			return refuse(connect.CodeAlreadyExists, wire.AlreadyMember, "%s has joined the job %s already", who.Name, a.job.ID)
		case m.State == wire.Expelled:
			return checkMember(a.job, who.Name, m, nil)
		case listed < 0 && !a.job.Open:
			return connect.Errorf(connect.CodePermissionDenied, "the job %s does not allow %s to join; its owner chose the allowed accounts when creating it", a.job.ID, who.Name)
		case listed < 0 && len(members) >= wire.MaxMembers:
			return connect.Errorf(connect.CodeResourceExhausted, "the job %s has had %d members, which is the limit", a.job.ID, wire.MaxMembers)
		}
		return a.join(m, who, request.Call, request.Signature)
	})
}

func (s customService) Leave(ctx context.Context, request *wire.LeaveRequest) (*wire.LeaveResponse, error) {
	j, err := s.customJobOf(ctx, request.JobId, welcome)
	if err != nil {
		return nil, err
	}
	by := callerOf(ctx).Name
	name, state := by, wire.Left
	if request.Expel != "" {
		if name, state = request.Expel, wire.Expelled; by != j.Owner {
			return nil, notOwner(j)
		}
	}
	return &wire.LeaveResponse{}, s.amend(ctx, j.ID, func(a *amendment) error {
		e := a.memberEntry(name, by, state)
		e.Call = request.Call
		if before, err := a.earlier(e); before != nil || err != nil {
			return err
		}
		m, err := a.presentMember(name)
		if mayReturn := m != nil && m.State == wire.Left && m.Joined > 0; err != nil && (!mayReturn || state != wire.Expelled) {
			return err
		}
		return a.setMembership(m, e, "")
	})
}

func (s customService) ListMembers(ctx context.Context, request *wire.ListMembersRequest) (*wire.ListMembersResponse, error) {
	j, err := s.customJobOf(ctx, request.JobId, owner)
	if err != nil {
		return nil, err
	}
	members, err := s.store.Members(ctx, j.ID)
	return &wire.ListMembersResponse{Members: namesOf(present(members))}, err
}
