package bundle

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhatAReviewCovers(t *testing.T) {
	reviewed := Review{Rendered: "r", Effects: []string{"create a", "update b"}}
	assert.Empty(t, reviewed.Lacks(reviewed))
	assert.Empty(t, reviewed.Lacks(Review{Rendered: "r", Effects: []string{"update b"}}))
	assert.Contains(t, reviewed.Lacks(Review{Rendered: "r", Effects: []string{"update a"}}), "update a")
	assert.Contains(t, reviewed.Lacks(Review{Rendered: "other"}), "renders something else")
	assert.Contains(t, Review{}.Lacks(Review{}), "could not be planned")
}

func TestAnApprovalDoesNotOutliveTheInputThatItIsFor(t *testing.T) {
	approved := &Input{Source: &Source{Chart: true}, Approval: &Approval{}}
	assert.Nil(t, approved.WithFix(&Input{Values: map[string]any{"a": 1}}, false).Approval)
	assert.Nil(t, approved.WithFix(&Input{}, true).Approval)
}
