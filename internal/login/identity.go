package login

import (
	"context"

	"remit/internal/git"
)

// Identity is [git.Identity].
type Identity = git.Identity

// Author is [git.Author].
func Author(ctx context.Context, dir string, environ []string) (Identity, error) {
	return git.Author(ctx, dir, environ)
}
