// dlib's function objects and online trainers behind a C interface, for bench/dlib_peer.py.
#include <dlib/svm.h>

#include <fstream>
#include <functional>
#include <string>

using namespace dlib;
using Sample = matrix<double, 0, 1>;
using Rbf = radial_basis_kernel<Sample>;

struct Peer {
    std::vector<Sample> samples;
    std::function<void(const Peer&, double*)> pass;
};

double first(double value) { return value; }
double first(const Sample& value) { return value(0); }

template <typename Step>
void each_sample(Peer& peer, Step step) {
    peer.pass = [step](const Peer& self, double* out) mutable {
        for (size_t t = 0; t < self.samples.size(); ++t) out[t] = step(self.samples[t], t);
    };
}

template <typename Function>
void from_file(Peer& peer, const char* path) {
    Function function;
    std::ifstream file(path, std::ios::binary);
    deserialize(function, file);
    each_sample(peer, [function](const Sample& x, size_t) { return first(function(x)); });
}

Peer* with_samples(const double* X, long rows, long inputs) {
    auto peer = new Peer;
    for (long t = 0; t < rows; ++t) peer->samples.push_back(mat(X + t * inputs, inputs));
    return peer;
}

#define READ_AS(...) \
    if (type == #__VA_ARGS__) return from_file<__VA_ARGS__>(*peer, path), peer

extern "C" {

Peer* open_function(const char* name, const char* path, const double* X, long rows, long inputs) {
    const std::string type = name;
    auto peer = with_samples(X, rows, inputs);
    READ_AS(decision_function<radial_basis_kernel<Sample>>);
    READ_AS(decision_function<linear_kernel<Sample>>);
    READ_AS(decision_function<polynomial_kernel<Sample>>);
    READ_AS(decision_function<sigmoid_kernel<Sample>>);
    READ_AS(decision_function<histogram_intersection_kernel<Sample>>);
    READ_AS(probabilistic_function<decision_function<radial_basis_kernel<Sample>>>);
    READ_AS(probabilistic_decision_function<radial_basis_kernel<Sample>>);
    READ_AS(distance_function<radial_basis_kernel<Sample>>);
    READ_AS(normalized_function<decision_function<radial_basis_kernel<Sample>>>);
    READ_AS(projection_function<radial_basis_kernel<Sample>>);
    READ_AS(multiclass_linear_decision_function<linear_kernel<Sample>, long>);
    delete peer;
    return nullptr;
}

// With labels `y` it trains krls, without them kcentroid.
Peer* open_trainer(double gamma, double tolerance, long budget, const double* y, const double* X,
                   long rows, long inputs) {
    auto peer = with_samples(X, rows, inputs);
    if (y) {
        each_sample(*peer, [model = krls<Rbf>(Rbf(gamma), tolerance, budget),
                            labels = std::vector<double>(y, y + rows)](auto& x, size_t t) mutable {
            model.train(x, labels[t]);
            return model.dictionary_size();
        });
    } else {
        each_sample(*peer, [model = kcentroid<Rbf>(Rbf(gamma), tolerance, budget)](
                               auto& x, size_t) mutable {
            model.train(x);
            return model.dictionary_size();
        });
    }
    return peer;
}

void run(Peer* peer, double* out) { peer->pass(*peer, out); }
void release(Peer* peer) { delete peer; }
}
