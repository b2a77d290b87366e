package bundle

import (
	"slices"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Review identifies a plan that was made before its run existed, so that the run can tell whether it would do the same.
// The zero Review stands for a release that could not be planned.
type Review struct {
	// Rendered is a digest of the objects and hooks, without their random values, and of the revision that they were
	// compared with.
	Rendered string `json:"rendered,omitempty"`
	// Effects has a line for each object that would change, and for each reason that needs an approval.
	Effects []string `json:"effects,omitempty"`
}

// Approval is a person's approval of a Review.
type Approval struct {
	Review
	Decision release.Decision `json:"decision"`
}

// Lacks says how a later plan goes beyond this one, or is empty. To do less is within it, as when another chart has
// installed a shared CRD meanwhile.
func (r Review) Lacks(later Review) string {
	isReviewed := func(effect string) bool { return slices.Contains(r.Effects, effect) }
	added := slices.DeleteFunc(slices.Clone(later.Effects), isReviewed)
	switch {
	case r.Rendered == "":
		return "it could not be planned then"
	case r.Rendered != later.Rendered:
		return "the chart renders something else, or the release has another revision"
	case len(added) > 0:
		return "these are new: " + text.List(added, 5)
	default:
		return ""
	}
}
