package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Person is someone who has signed in, as Kubernetes' RBAC would name them.
type Person struct {
	Name   string   `json:"name"`
	Groups []string `json:"groups,omitempty"`
	// GroupsLeftOut is set if the provider has sent none, since they are too many for its token.
	GroupsLeftOut bool `json:"groupsLeftOut,omitempty"`
}

// Visitor is the person whose request it is.
type Visitor struct {
	Person
	// Doubt is why it could not be checked that they have not signed out. They may then see only what they have typed.
	Doubt error
}

type visitorKey struct{}

// VisitorOf is the zero Visitor if there is no login.
func VisitorOf(ctx context.Context) Visitor {
	visitor, _ := ctx.Value(visitorKey{}).(Visitor)
	return visitor
}

// Claims says which of a token's claims name a person and their groups, and what is put before those.
type Claims struct {
	Username, UsernamePrefix string
	Groups, GroupsPrefix     string
}

// reserved begins the names that Kubernetes keeps for itself. A provider must not hand out system:masters.
const reserved = "system:"

// usernamePrefix means what it means to the API server: "-" is no prefix, and without one, any claim but the email
// address gets the issuer's URL, so that it cannot be mistaken for another provider's name.
func (c Claims) usernamePrefix(issuer string) string {
	switch {
	case c.UsernamePrefix == "-":
		return ""
	case c.UsernamePrefix == "" && c.Username != "email":
		return issuer + "#"
	default:
		return c.UsernamePrefix
	}
}

func (c Claims) person(issuer string, claims map[string]json.RawMessage) (Person, error) {
	var name string
	if json.Unmarshal(claims[c.Username], &name) != nil || name == "" {
		return Person{}, fmt.Errorf("the provider's token has no claim %s", c.Username)
	}
	verified, isGiven := claims["email_verified"]
	if c.Username == "email" && isGiven && strings.Trim(string(verified), `"`) != "true" {
		return Person{}, errors.New("the provider has not verified your email address")
	}
	person := Person{Name: c.usernamePrefix(issuer) + name}
	if strings.HasPrefix(person.Name, reserved) {
		return Person{}, errors.New("your name is reserved by Kubernetes")
	}
	for _, group := range textsOf(claims[c.Groups]) {
		if group := c.GroupsPrefix + group; !strings.HasPrefix(group, reserved) {
			person.Groups = append(person.Groups, group)
		}
	}
	// Microsoft Entra ID, for one, only points to the groups of someone who has more than 200.
	var elsewhere map[string]json.RawMessage
	_ = json.Unmarshal(claims["_claim_names"], &elsewhere) // most tokens have no such claim
	person.GroupsLeftOut = len(person.Groups) == 0 && (elsewhere[c.Groups] != nil || claims["hasgroups"] != nil)
	return person, nil
}

// textsOf reads a list of texts, or one text. Anything else has none.
func textsOf(claim json.RawMessage) (texts []string) {
	var one string
	if json.Unmarshal(claim, &one) == nil && one != "" {
		return []string{one}
	}
	if json.Unmarshal(claim, &texts) != nil {
		return nil
	}
	return texts
}
