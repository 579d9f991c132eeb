package evidence

import (
	"slices"

	"github.com/stilegate/stilegate/audit"
	"github.com/stilegate/stilegate/identity/person"
	"github.com/stilegate/stilegate/verdict"
)

const (
	stepWritten  = "written"
	stepPromoted = "promoted"
	stepRestored = "restored"
)

func (b *builder) version(id verdict.PolicyID) *Version {
	v := b.versions[id.Hash]
	if v == nil {
		v = &Version{Policy: id}
		b.versions[id.Hash], b.Versions = v, append(b.Versions, v)
	}
	return v
}

// addStep reads the entries of the policy registry, from any time.
func (b *builder) addStep(e *audit.Entry) error {
	kind, purpose := stepPromoted, "policy-sign"
	switch e.Kind {
	case "policy-draft":
		kind, purpose = stepWritten, "policy-draft"
	case "policy-promotion", "policy-undone":
	default:
		return nil
	}
	var body struct {
		Version   int
		Policy    verdict.PolicyID
		Statement string
		Rollback  bool
		Signoffs  []struct {
			By        string
			Line      int
			Signature *person.Signature
		}
	}
	if err := bodyOf(e, &body); err != nil || body.Policy.Hash == "" {
		return err
	}
	if body.Rollback {
		kind = stepRestored
	}
	v := b.version(body.Policy)
	step := Step{Kind: kind, Time: e.Time, Index: e.Index, Signers: []Signer{}, statement: body.Statement}
	for _, s := range body.Signoffs {
		if s.Signature != nil && s.Signature.By(s.Signature.Key, purpose, []byte(body.Statement)) {
			step.Signers = append(step.Signers, Signer{s.By, s.Line, s.Signature.Key})
		}
	}
	if e.Kind != "policy-undone" {
		v.Number, v.Steps = body.Version, append(v.Steps, step)
		return nil
	}
	// A signature that came too late has the statement of the promotion that overtook it, and undoes nothing.
	for i, done := range slices.Backward(v.Steps) {
		if done.statement == step.statement && (done.Kind == stepWritten || slices.Equal(done.Signers, step.Signers)) {
			v.Steps = slices.Delete(v.Steps, i, i+1)
			break
		}
	}
	return nil
}

func (v *Version) approved() bool {
	return slices.ContainsFunc(v.Steps, func(s Step) bool { return s.Kind != stepWritten && len(s.Signers) > 0 })
}
