package console

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/release"
)

// offer is a choice, as one visitor is given it.
type offer struct {
	words.Choice
	// Key tells it from the others.
	Key  string
	Verb Verb
	// withheld is why this visitor cannot make it, or nil.
	withheld error
}

func offersOf(choices []words.Choice) (offers []offer) {
	for _, choice := range choices {
		one := offer{Choice: choice, Key: string(choice.Action), Verb: verbFor(choice.Action)}
		switch {
		case choice.Options == words.OverrideOptions:
			one.Key, one.Verb = one.Key+" override", Override
		case choice.Action == release.ActionRetry:
			one.Key += choice.Options
		}
		if choice.NotYet != "" {
			one.withhold("That is possible only " + choice.NotYet + ".")
		}
		offers = append(offers, one)
	}
	return offers
}

// withhold keeps an earlier reason.
func (o *offer) withhold(why string) {
	if o.withheld == nil {
		o.withheld = problem{http.StatusConflict, nothingChanged, why}
	}
}

func (o offer) overrides() bool { return o.Options == words.OverrideOptions }

// needsReason is set for what the record would be of no use without.
func (o offer) needsReason() bool { return o.overrides() || o.Action == actionFreeze }

// withholdApprovals is for a visitor who is among those whose approval the cluster's policy refuses.
func (v *visit) withholdApprovals(offers []offer, barred []string) {
	for i := range offers {
		if offers[i].Action == release.ActionApprove && v.isAmong(barred) {
			offers[i].withhold("You have started or changed this, so the cluster's policy says that someone else " +
				"must approve it.")
		}
	}
}

// permitted withholds what the visitor lacks the verb for in any of those places. It asks once for each verb.
func (v *visit) permitted(offers []offer, places ...place) ([]offer, error) {
	verdicts := map[Verb]error{}
	for i, one := range offers {
		if _, isKnown := verdicts[one.Verb]; !isKnown {
			verdicts[one.Verb] = v.require(one.Verb, places...)
		}
		verdict := verdicts[one.Verb]
		if verdict != nil && problemOf(verdict).Code != http.StatusForbidden {
			return nil, verdict
		}
		offers[i].withheld = cmp.Or(verdict, one.withheld)
	}
	return offers, nil
}

// panel is the form with the buttons.
type panel struct {
	At place
	form
	Reason string
	Open   []offer
	// Closed says why each of the others is not.
	Closed []closedOffers
	// Shown is what the visitor is looking at. HasChanged is set if that is no longer what there is to decide.
	Shown      string
	HasChanged bool
	// Unsent is what the visitor has typed, and the page has no field for.
	Unsent typed
}

type closedOffers struct {
	Labels []string
	Why    string
}

// panelOf never gives a page that has had buttons those of another hold, since its reader would press them for what
// they have read.
func (v *visit) panelOf(seen form, offers []offer) panel {
	p := panel{At: v.place, form: seen, Reason: v.draft.Reason, Unsent: typed{Values: v.draft.Values}}
	offered := seen.Hold
	if offered == "" && len(offers) > 0 {
		offered = offers[0].Key
	}
	p.Shown = cmp.Or(v.r.Header.Get("Belay-Shown"), offered)
	letsItGoOn := seen.Hold != "" || offered == string(release.ActionRetry) && !offers[0].Asks
	if p.HasChanged = letsItGoOn && offered != p.Shown; !p.HasChanged {
		p.Open, p.Closed = sortOffers(offers)
	}
	if len(p.Open) == 0 {
		p.Unsent.Reason = v.draft.Reason
	}
	return p
}

func sortOffers(offers []offer) (open []offer, closed []closedOffers) {
	for _, one := range offers {
		if one.withheld == nil {
			open = append(open, one)
			continue
		}
		why := one.withheld.Error()
		at := slices.IndexFunc(closed, func(others closedOffers) bool { return others.Why == why })
		if at < 0 {
			at, closed = len(closed), append(closed, closedOffers{Why: why})
		}
		closed[at].Labels = append(closed[at].Labels, one.Label)
	}
	return open, closed
}
