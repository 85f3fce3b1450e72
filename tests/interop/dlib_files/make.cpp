// Writes the .dat files of this folder with real dlib, and index.tsv: each file's name, its C++
// type, and dlib's values at PROBES. In this folder, with Debian's libdlib-dev (19.24):
//
//   g++ -std=c++17 -fno-access-control make.cpp -ldlib -l:libblas.so.3 -l:liblapack.so.3
//   ./a.out > index.tsv
#include <dlib/svm.h>

#include <fstream>
#include <iostream>
#include <map>

using namespace dlib;
using D = matrix<double, 0, 1>;
using F = matrix<float, 0, 1>;
using Sparse = std::map<unsigned long, double>;

const double PROBES[3][3] = {{0.25, 0.5, 0.75}, {1.5, 0.125, 0}, {0, 2, 0.375}};
dlib::rand generator;

template <typename M>
M random(long rows, long columns = 1) {
    return matrix_cast<typename M::type>(randm(rows, columns, generator));
}

template <typename S>
matrix<S, 0, 1> samples(long count) {
    matrix<S, 0, 1> rows(count);
    for (auto& row : rows) row = random<S>(3);
    return rows;
}

template <typename K, typename S = typename K::sample_type>
decision_function<K> decision(const K& kernel) {
    const S alpha = random<S>(9) - 0.5;
    return {alpha, 0.125, kernel, samples<S>(9)};
}

template <typename Function, typename S = typename Function::sample_type>
normalized_function<Function> normalized(const Function& function) {
    auto rows = samples<S>(6);
    for (auto& row : rows) row(1) = 2;  // a constant input
    normalized_function<Function> result;
    result.normalizer.train(rows);
    result.function = function;
    return result;
}

template <typename K, typename Label, typename T = typename K::scalar_type>
multiclass_linear_decision_function<K, Label> multiclass(const std::vector<Label>& labels) {
    multiclass_linear_decision_function<K, Label> result;
    result.weights = identity_matrix<T>(3) + random<matrix<T>>(3, 3) / 4;
    result.b = random<matrix<T, 0, 1>>(3) / 8;
    result.labels = labels;
    return result;
}

template <typename S>
void fill(S& x, const double* probe) { x = matrix_cast<typename S::type>(mat(probe, 3)); }
void fill(Sparse& x, const double* probe) {
    for (int j = 0; j < 3; ++j) if (probe[j]) x[j] = probe[j];
}

template <typename T>
void print(const T& value) { std::cout << '\t' << value; }
void print(const D& values) { for (double value : values) print(value); }

template <typename Function>
void save(const std::string& name, const char* type, const Function& function) {
    std::ofstream file(name + ".dat", std::ios::binary);
    serialize(function, file);
    std::cout << name << '\t' << type;
    for (auto probe : PROBES) {
        typename Function::sample_type x;
        fill(x, probe);
        print(function(x));
    }
    std::cout << '\n';
}

int main() {
    std::cout.precision(17);
    const radial_basis_kernel<D> rbf(0.7);
    const auto svm = decision(rbf);
    save("radial_basis", "decision_function<radial_basis_kernel>", svm);
    save("linear", "decision_function<linear_kernel>", decision(linear_kernel<D>()));
    save("polynomial", "decision_function<polynomial_kernel>",
         decision(polynomial_kernel<D>(0.5, 1, 2.5)));
    save("sigmoid", "decision_function<sigmoid_kernel>", decision(sigmoid_kernel<D>(0.5, -0.4)));
    save("histogram", "decision_function<histogram_intersection_kernel>",
         decision(histogram_intersection_kernel<D>()));
    save("offset", "decision_function<offset_kernel<radial_basis_kernel>>",
         decision(offset_kernel<radial_basis_kernel<D>>(rbf, 0.3)));
    save("empty", "decision_function<radial_basis_kernel>", decltype(svm)());
    save("float", "dlib::decision_function<dlib::radial_basis_kernel<dlib::matrix<float,0,1> > >",
         decision(radial_basis_kernel<F>(0.7f)));

    using Svm = decision_function<radial_basis_kernel<D>>;
    const probabilistic_decision_function<radial_basis_kernel<D>> probability(-3, 0.2, svm);
    save("probabilistic_decision", "probabilistic_decision_function<radial_basis_kernel>",
         probability);
    save("probabilistic",
         "normalized_function<probabilistic_function<decision_function<radial_basis_kernel>>>",
         normalized(probabilistic_function<Svm>(-3, 0.2, svm)));
    save("normalized", "normalized_function<decision_function<radial_basis_kernel>>",
         normalized(svm));
    save("normalized_float", "normalized_function<decision_function<radial_basis_kernel>>",
         normalized(decision(radial_basis_kernel<F>(0.2f))));

    const distance_function<radial_basis_kernel<D>> point(svm);
    kcentroid<radial_basis_kernel<D>> centroid(rbf, 0.001, 8);
    for (auto& x : samples<D>(200)) centroid.train(x);
    save("distance", "distance_function<radial_basis_kernel>", point);
    save("centroid", "distance_function<radial_basis_kernel>", centroid.get_distance_function());

    empirical_kernel_map<radial_basis_kernel<D>> map;
    map.load(rbf, samples<D>(5));
    save("projection", "projection_function<radial_basis_kernel>", map.get_projection_function());

    save("multiclass", "multiclass_linear_decision_function<linear_kernel>",
         multiclass<linear_kernel<D>, double>({-1, 0, 2.5}));
    save("multiclass_float", "multiclass_linear_decision_function<linear_kernel<float>, int>",
         multiclass<linear_kernel<F>, int>({-70000, 0, 256}));
    save("multiclass_sparse",
         "multiclass_linear_decision_function<"
         "sparse_linear_kernel<std::map<unsigned long, double>>, std::string>",
         multiclass<sparse_linear_kernel<Sparse>, std::string>({"free", "contact", "Stoß"}));
}
