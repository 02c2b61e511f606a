// Complex numbers, whose parts are half or float in a kernel, and double while a lane is computed.
#pragma once

#include <type_traits>

namespace sim {
template <typename T>
struct Complex {
    using EleType = T;
    Complex() = default;
    template <typename U, std::enable_if_t<std::is_convertible_v<U, T>, int> = 0>
    constexpr Complex(U real) : real(real), imag(0)
    {
    }
    constexpr Complex(T real, T imag) : real(real), imag(imag) {}
    template <typename U>
    constexpr Complex(const Complex<U>& other) : real(other.real), imag(other.imag)
    {
    }

    friend Complex operator+(Complex a, Complex b) { return {T(a.real + b.real), T(a.imag + b.imag)}; }
    friend Complex operator-(Complex a, Complex b) { return {T(a.real - b.real), T(a.imag - b.imag)}; }
    friend Complex operator*(Complex a, Complex b)
    {
        return {T(a.real * b.real - a.imag * b.imag), T(a.real * b.imag + a.imag * b.real)};
    }
    friend Complex operator/(Complex a, Complex b)
    {
        const double x = a.real, y = a.imag, u = b.real, v = b.imag, square = u * u + v * v;
        return {T((x * u + y * v) / square), T((y * u - x * v) / square)};
    }
    friend bool operator==(Complex a, Complex b) { return a.real == b.real && a.imag == b.imag; }
    friend bool operator!=(Complex a, Complex b) { return !(a == b); }

    T real, imag;
};

template <typename T>
constexpr bool kIsComplex = false;
template <typename T>
constexpr bool kIsComplex<Complex<T>> = true;
}  // namespace sim
