package run

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// Replace writes a file so that, whenever the power fails, it is whole: the old one or the new.
func Replace(path string, write func(io.Writer) error) error {
	file, err := os.Create(path + ".partial")
	if err != nil {
		return err
	}
	if err = errors.Join(write(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // the first error is the one to report
		return err
	}
	return SyncFolder(filepath.Dir(path))
}

// ReplaceWith is Replace for content in memory.
func ReplaceWith(path string, content []byte) error {
	return Replace(path, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// SyncFile puts a file's content on the disk.
func SyncFile(path string) error { return sync(path, os.O_RDWR) }

// SyncFolder puts a folder's names on the disk, on the systems that can.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	return sync(path, os.O_RDONLY)
}

func sync(path string, flag int) error {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
