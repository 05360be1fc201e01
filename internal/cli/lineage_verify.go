package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/identity"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/ledger"
	"github.com/consort-fl/consort/internal/model"
	"github.com/consort-fl/consort/internal/report"
)

func lineageVerifyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check an exported ledger, offline",
		Long: `Check an exported ledger, offline: the head's signature, each entry's proof, and each
member's signatures. It exits with 1, and names the line, if any byte has changed.
The coordinator's key is in ledger.pub in its folder; get it by a way that you trust.`,
		Example: "  consort lineage verify heart.ledger.jsonl --key ledger.pub --model model.safetensors",
		Args:    arguments,
	}
	keyFlag := command.Flags().String("key", "", "the coordinator's `KEY`, or a file that holds it; without it, only consistency is checked")
	modelPath := command.Flags().String("model", "", "also prove that this `FILE`, or the model in this run folder, is the job's result")
	show := addJSON(command)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if command.Flags().Changed("model") && *modelPath == "" {
			return fault.Input("--model is empty; name a model's file, or its run folder")
		}
		key := ""
		if command.Flags().Changed("key") { // an empty one is a script's mistake, and must not pass as none
			if key, err = readKey(*keyFlag); err != nil {
				return err
			}
		}
		v, err := verifyFile(args[0], key)
		if err == nil && *modelPath != "" {
			v.Model, err = *modelPath, checkModel(v.verified, model.PathIn(*modelPath))
		}
		if err != nil {
			return err
		}
		return show(v, v.write)
	}
	return command
}

func readKey(given string) (string, error) {
	key := strings.TrimSpace(given)
	if content, err := job.ReadFile(given); err == nil {
		key = strings.TrimSpace(decodeText(content))
	}
	if !ledger.IsKey(key) {
		return "", fault.Input(`--key %s is neither a coordinator's key nor a file that holds one; a key starts with "consort+", and is in ledger.pub in the coordinator's folder`, fault.Quote(given))
	}
	return key, nil
}

type verdict struct {
	Job        string              `json:"job"`
	Owner      string              `json:"owner"`
	Size       int64               `json:"size"` // of its head
	Entries    int64               `json:"entries"`
	View       string              `json:"view,omitempty"`
	Root       string              `json:"root"`
	Key        string              `json:"key"`
	KeyPinned  bool                `json:"key_pinned"`
	Signatures int64               `json:"signatures"`
	Signers    map[string][]string `json:"signers"` // their keys' fingerprints
	Final      string              `json:"final_sha256,omitempty"`
	Model      string              `json:"model_file,omitempty"`

	verified *ledger.Verified
}

func verifyFile(path, key string) (*verdict, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.Unreadable(path, err)
	}
	defer file.Close()
	verified, err := ledger.Verify(file, key, nil)
	if _, flawed := errors.AsType[*ledger.Flaw](err); flawed || errors.Is(err, fault.ErrInput) {
		return nil, fmt.Errorf("%s does not verify: %w", path, err)
	} else if err != nil {
		return nil, fault.Unreadable(path, err)
	}
	head := verified.Head
	v := &verdict{
		Job: head.Job, Owner: verified.First.Origin, Size: head.Size, Entries: head.Entries, View: head.View, Root: head.Root.String(),
		Key: verified.Key, KeyPinned: key != "", Signatures: verified.Signatures, Signers: map[string][]string{}, verified: verified,
	}
	for name, keys := range verified.Signers {
		for _, key := range keys {
			v.Signers[name] = append(v.Signers[name], identity.Fingerprint(key))
		}
	}
	if verified.HasModel() {
		v.Final = verified.Final.SHA256
	}
	return v, nil
}

func checkModel(verified *ledger.Verified, path string) error {
	file, err := describeFile(path)
	switch {
	case err != nil:
		return fault.Unreadable(path, err)
	case verified.Final == nil:
		return fmt.Errorf("the ledger holds, but has no final model to compare %s with; export it again once the job is done", path)
	case !verified.HasModel():
		return fmt.Errorf("the ledger holds, but the job %s has ended without a model, so %s is not its result", verified.Head.Job, path)
	case file.Sha256 != verified.Final.SHA256:
		return fmt.Errorf("%s is not the result of the job %s: its SHA-256 is %s, and entry %d has %s",
			path, verified.Head.Job, file.Sha256, verified.Final.ID, fault.Printable(verified.Final.SHA256))
	}
	return nil
}

func (v *verdict) write(w io.Writer) error {
	t := wordTable("Job:", v.Job+", of "+v.Owner)
	t.add("Verified:", fmt.Sprintf("%s, and %s on them", extent(v.verified.Head), report.Plural(int(v.Signatures), "signature")))
	label := "Signers:"
	for _, name := range slices.Sorted(maps.Keys(v.Signers)) {
		t.add(label, fmt.Sprintf("%s (key %s)", name, strings.Join(v.Signers[name], ", and later ")))
		label = ""
	}
	switch {
	case v.Model != "":
		t.add("Model:", v.Model+" is this job's result")
	case v.Final != "":
		t.add("Model:", "has the SHA-256 "+v.Final)
	default:
		t.add("Model:", "none is recorded up to this head")
	}
	if t.add("Key:", v.Key); v.KeyPinned {
		t.add("", "The ledger is signed by the key that you gave.")
	} else {
		t.add("", "Only consistency was checked: anyone can sign a ledger. Give --key to prove whose this is.")
	}
	return t.write(w)
}
