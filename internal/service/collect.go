package service

import (
	"context"
	"io/fs"
	"path/filepath"

	"remit/internal/api"
	"remit/internal/supervisor"
)

// Collect frees the disk space that holds no work: see [supervisor.Host.Collect].
func (s *Service) Collect(ctx context.Context) (api.Collection, error) {
	h, err := s.host(ctx)
	if err != nil {
		return api.Collection{}, err
	}
	h.Runner.Self, err = supervisor.PinPath(s.executable, s.dirs.Cache)
	if err != nil {
		return api.Collection{}, err
	}
	before := diskUse(s.dirs.Data)
	removed, err := h.Collect(ctx)
	return api.Collection{Workspaces: removed, FreedBytes: max(0, before-diskUse(s.dirs.Data))}, err
}

// diskUse adds up the sizes of the files under dir, as far as it can read them.
func diskUse(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() {
			if info, err := e.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
