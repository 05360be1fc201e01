package site

import (
	"context"
	"errors"

	"github.com/consort-fl/consort/internal/disk"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/remote"
)

func (a *agent) open(ctx context.Context) error {
	config, _, err := a.readConfig(a.Flags)
	if err != nil {
		return err
	}
	profile, err := a.Profile(a.CAFile)
	_, isNew := errors.AsType[notJoinedError](err)
	if err != nil && (!isNew || a.Join == "") {
		return err
	}
	for _, path := range a.Data {
		if err := checkPath(ctx, config, path); err != nil && isNew {
			return err // now the mistake costs no invitation; later, the file's share may just be slow to mount
		} else if err != nil {
			a.Log.Warn("a data file cannot be read", "cause", err)
		}
	}
	options := remote.Options{Patience: remote.Forever, Log: a.Log, Heads: remote.HeadsBeside(a.ProfilePath()), Meter: a.meters.Meter}
	if a.Join != "" {
		if profile, err = a.join(ctx, profile, options); err != nil {
			return err
		}
	}
	if a.client, err = remote.New(profile, options); err != nil {
		return err
	}
	a.name, a.identity, a.settings = profile.Name, profile.PublicKey(), settings{agent: a, config: config}
	if len(config.Data) == 0 {
		a.Log.Warn("the site offers no data; add a data set to its file", "file", a.path(configFile))
	}
	if written, err := a.writeFirstConfig(a.Flags); err != nil {
		return err
	} else if written { // the file now says the same, and its operator's changes must count
		a.Flags = Flags{}
	}
	// Without these the operator's commands would be out of step, but a full disk must not keep the agent from saying so.
	err = disk.WriteJSON(a.path(flagsFile), storedFlags{format, a.Flags})
	if a.CAFile != "" {
		err = errors.Join(err, profile.Save(a.ProfilePath()))
	}
	if err != nil {
		a.Log.Warn("the flags cannot be recorded", "cause", err)
	}
	return nil
}

// join uses the invitation, unless the site's profile has come from it: a service may keep --join in its command.
func (a *agent) join(ctx context.Context, profile *identity.Profile, options remote.Options) (*identity.Profile, error) {
	invitation, err := identity.ParseInvitation(a.Join)
	if err == nil {
		err = invitation.CheckFor(identity.Site)
	}
	caFile := ""
	switch {
	case err != nil:
		return nil, err
	case profile != nil && profile.Invitation == identity.SecretHash(invitation.Secret):
		return profile, nil
	case profile != nil && (profile.Name != invitation.Name || profile.URL != invitation.URL && (profile.Pin != invitation.Pin || profile.Pin == "")):
		return nil, fault.Input("%s holds the site %s of %s, and the invitation is for %s of %s; choose another --dir",
			a.Folder, profile.Name, profile.URL, invitation.Name, invitation.URL)
	case profile != nil:
		caFile = profile.CAFile
	case a.CAFile != "":
		if caFile, err = absolute(a.CAFile); err != nil {
			return nil, err
		}
	}
	if profile, err = remote.Enrol(ctx, invitation, a.ProfilePath(), caFile, options); err == nil {
		a.Log.Info("joined", "site", profile.Name, "coordinator", profile.URL, "key", identity.Fingerprint(profile.PublicKey()))
	}
	return profile, err
}
