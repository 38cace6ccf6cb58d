package mockmodel

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
)

// Rule is something that one real server demands of a request. It returns the
// refusal, or nil. The refusals here are worded as users have reported them,
// since their wording is all that a client has to go by.
type Rule func(Request) *Refusal

// Refusal is an HTTP error.
type Refusal struct {
	Status  int
	Message string
}

func badRequest(format string, args ...any) *Refusal {
	return &Refusal{Status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...)}
}

// Vendor is how one family of models differs from the rest.
type Vendor struct {
	Rules []Rule

	bindsThoughts bool // a signature covers all that came before its thought
	signsCalls    bool // a reply's first call has a signature
	encrypts      bool // reasoning comes encrypted, and messages have a phase
	routes        bool // reasoning comes as a list of details
}

// With returns the vendor with further rules.
func (v Vendor) With(rules ...Rule) Vendor {
	v.Rules = slices.Concat(v.Rules, rules)
	return v
}

// Imitate holds requests for the named model to a vendor's rules.
func (s *Server) Imitate(model string, vendor Vendor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.vendors[model] = vendor
}

// Refusals returns the message of each request that broke a vendor's rule.
// Such a request reaches no script, and is not among [Server.Requests].
func (s *Server) Refusals() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refusals)
}

// judge notes the request's vendor, and applies its rules.
func (s *Server) judge(r *Request) *Refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.vendor = s.vendors[r.Model]
	for _, rule := range r.vendor.Rules {
		if refusal := rule(*r); refusal != nil {
			s.refusals = append(s.refusals, refusal.Message)
			return refusal
		}
	}
	return nil
}

func digest(values ...any) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(encode(values)))) }

// Get finds a value in the request's body by its GJSON path.
func (r Request) Get(path string) gjson.Result { return gjson.GetBytes(r.Body, path) }

// Without is the rule of a server that refuses any request with a value at path.
func Without(path string, status int, message string) Rule {
	return func(r Request) *Refusal {
		if r.Get(path).Exists() {
			return &Refusal{Status: status, Message: message}
		}
		return nil
	}
}
