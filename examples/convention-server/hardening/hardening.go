// Package hardening is an example convention: no container may gain privileges.
package hardening

import (
	"encoding/json"
	"net/http"

	core "k8s.io/api/core/v1"
)

// Context is the part of Cartographer's PodConventionContext that this convention uses.
type Context struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Template    core.PodTemplateSpec `json:"template"`
		ImageConfig []struct {
			Image  string `json:"image"`
			Config struct {
				Config struct{ User string } `json:"config"`
			} `json:"config"`
		} `json:"imageConfig"`
	} `json:"spec"`
	Status struct {
		Template           core.PodTemplateSpec `json:"template"`
		AppliedConventions []string             `json:"appliedConventions"`
	} `json:"status"`
}

// Serve answers one request.
func Serve(w http.ResponseWriter, r *http.Request) {
	var c Context
	if err := json.NewDecoder(r.Body).Decode(&c); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	c.Status.Template = *c.Spec.Template.DeepCopy()
	c.Status.AppliedConventions = []string{"no-escalation"}
	for i := range c.Status.Template.Spec.Containers {
		container := &c.Status.Template.Spec.Containers[i]
		if container.SecurityContext == nil {
			container.SecurityContext = &core.SecurityContext{}
		}
		container.SecurityContext.AllowPrivilegeEscalation = new(false)
		for _, image := range c.Spec.ImageConfig {
			if image.Image == container.Image && !isRoot(image.Config.Config.User) {
				container.SecurityContext.RunAsNonRoot = new(true)
			}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(c) // the caller sees a reply that broke off
}

// isRoot reports whether an image with this user runs as root, which one that names no user does.
func isRoot(user string) bool { return user == "" || user == "0" || user == "root" }
