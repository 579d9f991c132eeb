package verdict

// A Scope is a ceiling on what an agent can do. What is not listed is outside.
type Scope struct {
	Tools     []string `json:"tools,omitempty"`
	Hosts     []string `json:"hosts,omitempty"`
	Read      []string `json:"read,omitempty"`
	Write     []string `json:"write,omitempty"`
	Commands  []string `json:"commands,omitempty"`
	Env       []string `json:"env,omitempty"`
	Delegates []string `json:"delegates,omitempty"`
}
