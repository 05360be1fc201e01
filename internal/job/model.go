package job

import "reflect"

// The types of model.
const (
	Network = "network"
	Linear  = "linear"
)

// The losses of a linear model.
const (
	Logistic = "logistic"
	Squared  = "squared"
)

// Model describes what is trained.
type Model struct {
	Type   string  `json:"type" oneof:"network linear" flags:"required short"`
	Layers []Layer `json:"layers" when:"network"`
	Loss   string  `json:"loss" when:"linear" oneof:"logistic squared"` // empty: to fit the task
	L1     float64 `json:"l1" when:"linear" default:"0" range:"[0,)"`
	L2     float64 `json:"l2" when:"linear" default:"0.0001" range:"[0,)"`
	From   string  `json:"from"`
}

// Layer is one hidden layer. Exactly one field is set.
type Layer struct {
	Dense     *Dense     `json:"dense,omitempty"`
	Conv2D    *Conv2D    `json:"conv2d,omitempty"`
	MaxPool   *Pool      `json:"max_pool,omitempty"`
	AvgPool   *Pool      `json:"avg_pool,omitempty"`
	Flatten   *Plain     `json:"flatten,omitempty"`
	Dropout   *Dropout   `json:"dropout,omitempty"`
	BatchNorm *BatchNorm `json:"batch_norm,omitempty"`
	GroupNorm *GroupNorm `json:"group_norm,omitempty"`
	ReLU      *Plain     `json:"relu,omitempty"`
	LeakyReLU *LeakyReLU `json:"leaky_relu,omitempty"`
	Tanh      *Plain     `json:"tanh,omitempty"`
	Sigmoid   *Plain     `json:"sigmoid,omitempty"`
}

func (Layer) choice() {}

// CheckLayers holds layers that came from elsewhere, such as a model file, to a job file's rules.
func CheckLayers(layers []Layer) error {
	d := newDecoder(origin{file: "its architecture"})
	d.value(reflect.ValueOf(new([]Layer)).Elem(), encode(reflect.ValueOf(layers)), "layers")
	return d.err()
}

// Plain is a choice that has no settings.
type Plain struct{}

// Dense is a fully connected layer.
type Dense struct {
	Units int `json:"units" range:"[1,1e6]" flags:"required short"`
}

// Conv2D is a convolution with a square kernel.
type Conv2D struct {
	Filters int    `json:"filters" range:"[1,1e5]" flags:"required short"`
	Kernel  int    `json:"kernel" default:"3" range:"[1,1000]"`
	Stride  int    `json:"stride" default:"1" range:"[1,1000]"`
	Padding string `json:"padding" default:"valid"` // valid, same or a number of pixels
}

// Pool is a square pooling window.
type Pool struct {
	Size   int `json:"size" default:"2" range:"[1,1000]" flags:"short"`
	Stride int `json:"stride,omitempty" range:"[1,1000]"` // 0: the size
}

// Dropout zeroes a share of its inputs while training.
type Dropout struct {
	Rate float64 `json:"rate" default:"0.5" range:"[0,1)" flags:"short"`
}

// BatchNorm standardises each channel over a batch.
type BatchNorm struct {
	Momentum float64 `json:"momentum" default:"0.1" range:"(0,1]"`
	Eps      float64 `json:"eps" default:"0.00001" range:"[1e-30,)"`
}

// GroupNorm standardises groups of channels within each row.
type GroupNorm struct {
	Groups int     `json:"groups" default:"1" range:"[1,)" flags:"short"`
	Eps    float64 `json:"eps" default:"0.00001" range:"[1e-30,)"`
}

// LeakyReLU scales negative inputs.
type LeakyReLU struct {
	Slope float64 `json:"slope" default:"0.01" range:"[0,1]" flags:"short"`
}
