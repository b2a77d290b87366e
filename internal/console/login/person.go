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
}

type personKey struct{}

// PersonOf is the one whose request it is, or the zero Person.
func PersonOf(ctx context.Context) Person {
	person, _ := ctx.Value(personKey{}).(Person)
	return person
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
		return Person{}, errors.New("your name is one that Kubernetes keeps for itself")
	}
	for _, group := range textsOf(claims[c.Groups]) {
		if group := c.GroupsPrefix + group; !strings.HasPrefix(group, reserved) {
			person.Groups = append(person.Groups, group)
		}
	}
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
