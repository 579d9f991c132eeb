package identity_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/stilegate/stilegate/identity"
	"github.com/stilegate/stilegate/store"
	"github.com/stilegate/stilegate/verdict"
)

func Example() {
	ctx := context.Background()
	var secret [32]byte
	rand.Read(secret[:])
	authority, _ := identity.Open(ctx, store.NewMemory(), identity.Options{Secret: secret})
	defer authority.Close()

	scope, _ := verdict.Scope{Tools: []string{"search"}, Delegates: []string{"worker"}}.Compile()
	planner, _ := authority.Issue(ctx, identity.Link{Agent: "planner-1", Role: "planner", Scope: scope}, nil)

	message := []byte("find flights to Oslo")
	token, _ := planner.Handoff(ctx, identity.Link{Agent: "worker-1", Role: "worker"}, identity.Parcel{Message: message})

	// Anyone can check the token with the authority's public key.
	keys, _ := authority.Keys(ctx)
	chain, _ := identity.NewVerifier(keys[0].Key).Verify(token, time.Now())
	fmt.Println(chain.Holder().Agent, chain.Holder().Scope.Tool("search"))

	// The worker starts one session from it, and cannot hand on more than it got.
	worker, _, _ := authority.Accept(ctx, identity.Claim{Token: token, Message: message, Session: "w"})
	more, _ := verdict.Scope{Tools: []string{"search", "pay"}}.Compile()
	_, err := worker.Handoff(ctx, identity.Link{Agent: "worker-2", Role: "worker", Scope: more}, identity.Parcel{})
	fmt.Println(err)
	// Output:
	// worker-1 true
	// a handoff can only narrow: "worker-1" neither has nor passes on tools "pay"
}
