package data

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/consort-fl/consort/internal/data/array"
	"github.com/consort-fl/consort/internal/data/libsvm"
	"github.com/consort-fl/consort/internal/data/picture"
	"github.com/consort-fl/consort/internal/fault"
	"github.com/consort-fl/consort/internal/job"
	"github.com/consort-fl/consort/internal/source"
)

// IsSparse reports whether a path leads to LibSVM text.
func IsSparse(ctx context.Context, path string) bool { return formatAt(ctx, path) == job.LibSVM }

// IsRecognised reports whether a path leads to a format that is read.
func IsRecognised(ctx context.Context, path string) bool { return formatAt(ctx, path) != "" }

// formatAt leaves a pipe alone, which can be read only once.
func formatAt(ctx context.Context, path string) string {
	if source.IsPipe(path) {
		return ""
	}
	f, err := find(ctx, job.File(path), &Options{})
	if err != nil {
		return ""
	}
	return f.format
}

// found is a source's files.
type found struct {
	name   string
	inputs []*input
	labels *input
	format string
	folder string // the name of one among its paths
	root   string // the path of the folder that holds the inputs, with which their files' names start; empty for a file named alone
}

func find(ctx context.Context, from job.Source, o *Options) (*found, error) {
	f := &found{name: source.Redacted(from.Inputs[0])}
	if o.Discreet {
		f.name = o.Alias
	} else if len(from.Inputs) > 1 {
		f.name += " and the files after it"
	}
	seen := map[string]bool{}
	for i, path := range from.Paths() {
		isLabels, name := i == len(from.Inputs), source.Redacted(path)
		if o.Discreet {
			name = map[bool]string{true: "the labels of "}[isLabels] + o.Alias
		}
		files, err := o.Storage.Find(ctx, path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		if info, err := os.Stat(path); !isLabels && (err == nil && info.IsDir() || source.IsURL(path) && files[0].Within != "" && !source.IsGlob(path)) {
			f.folder = name
		}
		for _, file := range files {
			identity := file.Name
			if source.Redacted(path) != path { // the name lacks the URL's query
				identity = path
			}
			in := &input{ctx: ctx, name: fault.Printable(file.Name), file: file}
			if o.Discreet && (len(files) > 1 || len(from.Inputs) > 1) {
				in.name = fmt.Sprintf("%s number %d", name, len(f.inputs)+1)
			} else if o.Discreet {
				in.name = name
			}
			switch {
			case isLabels && len(files) > 1:
				return nil, fault.Input("%s: it names %d files, but labels come in one", name, len(files))
			case isLabels:
				f.labels = in
			case seen[identity]:
				return nil, fault.Input("%s: it is listed twice, so its rows would count twice; keep one", in.name)
			default:
				f.inputs, seen[identity] = append(f.inputs, in), true
			}
		}
	}
	f.root = rootOf(f.inputs)
	return f, f.recognise(o)
}

// rootOf is the deepest folder that holds all the folders, globs and files that were named.
func rootOf(inputs []*input) (root string) {
	if len(inputs) == 1 && inputs[0].file.Within == "" {
		return ""
	}
	for i, in := range inputs {
		own := in.file.Name[:len(in.file.Name)-len(in.file.Within)]
		if i == 0 {
			root = own
		}
		for !strings.HasPrefix(own, root) {
			root = root[:len(root)-1]
		}
	}
	return root[:strings.LastIndexByte(filepath.ToSlash(root), '/')+1]
}

// The formats, beside job.LibSVM and those that gridFormat names.
const (
	delimitedFormat = "csv"
	idxFormat       = "idx"
	npyFormat       = "npy"
	npzFormat       = "npz"
	imagesFormat    = "images"
)

// arrayFormat names the format of an array by its start, or returns "".
func arrayFormat(head []byte) string {
	switch {
	case array.IsIDX(head):
		return idxFormat
	case array.IsNPY(head):
		return npyFormat
	case array.IsNPZ(head):
		return npzFormat
	}
	return ""
}

func (f *found) isArray() bool {
	return f.format == idxFormat || f.format == npyFormat || f.format == npzFormat
}

func (f *found) recognise(o *Options) error {
	first, err := f.chooseFormat(o)
	switch {
	case err != nil:
		return err
	case f.labels != nil && !f.isArray():
		return fault.Input("%s: a separate file of labels goes only with IDX, NPY or NPZ inputs; make the label a column of a table, or for images a folder", f.name)
	case first.file.Member != "" && f.format != npzFormat:
		return fault.Input("%s: it is not an NPZ file, so it has no arrays to choose from; remove # and what follows from its path", first.name)
	case f.format == job.LibSVM:
	case o.Width > 0:
		return fault.Input("%s: it is not in LibSVM format, and data.width applies only to that; remove it", first.name)
	case f.format == imagesFormat, f.format == parquetFormat:
	case f.folder != "":
		return f.folderError(first)
	case len(f.inputs) > 1:
		return fault.Input("%s: it names %d files, and only images, Parquet and LibSVM files are read as one; join them, or name one", f.name, len(f.inputs))
	}
	if f.format == imagesFormat || f.isArray() {
		return nil
	}
	return o.checkNoImages(first.name)
}

var rowsOfJSON = regexp.MustCompile(`^(.*\n){1,10}(\{".*\}\r?\n){2}`)

// chooseFormat sets the format, and returns the file that tells it.
func (f *found) chooseFormat(o *Options) (*input, error) {
	first, head, likeness, err := f.sample(o)
	if o.Format == "" && f.holdsImages(head) {
		f.format = imagesFormat
		return f.inputs[0], nil
	}
	if err != nil {
		return nil, err
	}
	expectsSparse := o.Width > 0 || o.Schema != nil && o.Schema.Sparse != nil
	switch foreign, isForeign := foreignFormat(head); {
	case o.Format == idxFormat:
		f.format = idxFormat
	case o.Format == "" && arrayFormat(head) != "": // before a zip archive is taken for a workbook
		f.format = arrayFormat(head)
	case o.Format == "" && gridFormat(head) != "":
		f.format = gridFormat(head)
	case isForeign && cmp.Or(arrayFormat(head), gridFormat(head), picture.Format(head)) != "":
		return nil, fault.Input("%s: it is not text, as data.format says; remove that key", first.name)
	case isForeign:
		return nil, fault.Input("%s: this is %s; %s", first.name, foreign.what, foreign.remedy)
	case o.Format != "":
		f.format = o.Format
	case likeness == libsvm.Alike, expectsSparse && likeness != libsvm.Unlike:
		f.format = job.LibSVM
	case o.Schema != nil && o.Schema.Sparse != nil:
		return nil, fault.Input("%s: it holds no index:value pairs, but the model takes sparse rows; give a LibSVM file", first.name)
	case rowsOfJSON.Match(headText(head)):
		return nil, fault.Input("%s:1: the file is JSON Lines, but this line is not JSON; remove all text above the first row", first.name)
	default:
		f.format = delimitedFormat
	}
	return first, nil
}

// sample returns the start of the first file that tells its format: of many that a program has written, some may be empty.
// In a folder of LibSVM text it looks at every file, since nobody has chosen them.
func (f *found) sample(o *Options) (first *input, head []byte, likeness libsvm.Likeness, err error) {
	for _, in := range f.inputs {
		own, err := in.head()
		if in.close(); err != nil {
			return nil, nil, 0, err
		}
		ownLikeness := libsvm.Recognise(headText(own))
		if likeness == libsvm.Silent && (gridFormat(own) == parquetFormat || picture.Format(own) != "") {
			return in, own, libsvm.Unlike, nil
		}
		if f.folder != "" && (ownLikeness == libsvm.Unlike || ownLikeness == libsvm.Doubtful && o.Format != job.LibSVM) {
			return nil, nil, 0, f.folderError(in)
		}
		if likeness == libsvm.Silent {
			first, head, likeness = in, own, ownLikeness
		}
		if likeness != libsvm.Silent && f.folder == "" {
			break
		}
	}
	return first, head, likeness, nil
}

func (f *found) folderError(odd *input) error {
	if odd.name == f.folder { // an alias
		return fault.Input("%s: it is a folder, and holds no images, Parquet or LibSVM files; name a file", f.folder)
	}
	return fault.Input("%s: it is a folder, in which %s is not an image, a Parquet or a LibSVM file; name a file", f.folder, odd.name)
}
