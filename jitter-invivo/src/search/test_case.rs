//! Formats a witness as a C program that fails until the reducer is corrected.

use super::field::{Field, FieldKind, Number};
use super::layout::Layout;
use super::reducer::Signature;
use super::witness::Witness;

/// The members of a struct with `layout`. Padding is explicit, so that the offsets are exact.
fn format_members(layout: &Layout) -> String {
    let format_padding = |start: usize, end: usize| match end - start {
        0 => String::new(),
        size => format!("char pad{start}[{size}]; "),
    };
    let mut members = String::new();
    let mut previous_end = 0;
    for (index, field) in layout.fields.iter().enumerate() {
        members += &format_padding(previous_end, field.offset);
        members += &match (field.kind, field.size) {
            (FieldKind::Signed, size) => format!("int{}_t f{index}; ", 8 * size),
            (FieldKind::Unsigned, size) => format!("uint{}_t f{index}; ", 8 * size),
            (FieldKind::Float, 4) => format!("float f{index}; "),
            (FieldKind::Float, _) => format!("double f{index}; "),
            (_, size) => format!("char f{index}[{size}]; "),
        };
        previous_end = field.byte_range().end;
    }
    members + &format_padding(previous_end, layout.size)
}

fn format_literal(field: Field, element: &[u8]) -> String {
    match field.read_number(element) {
        Some(Number::Float(value)) if value.is_nan() => "NAN".into(),
        Some(Number::Float(value)) if value.is_infinite() => {
            format!("{} * INFINITY", value.signum())
        }
        Some(Number::Integer(value)) if value == i64::MIN.into() => "INT64_MIN".into(),
        Some(Number::Integer(value)) if value > i64::MAX.into() => format!("{value}u"),
        _ => field.format_value(element),
    }
}

fn format_initializer(layout: &Layout, element: &[u8]) -> String {
    let members: Vec<String> = (layout.fields.iter().enumerate())
        .map(|(index, &field)| format!(".f{index} = {}", format_literal(field, element)))
        .collect();
    format!("    {{ {} }},\n", members.join(", "))
}

/// The condition that the results `a` and `b` agree in the field at `field_offset`.
fn format_equality(result: &Layout, field_offset: usize) -> String {
    let index = result.fields.iter().position(|field| field.offset == field_offset).unwrap_or(0);
    match result.fields[index].kind {
        FieldKind::Text => format!("strncmp(a.f{index}, b.f{index}, sizeof a.f{index}) == 0"),
        FieldKind::Opaque => format!("memcmp(a.f{index}, b.f{index}, sizeof a.f{index}) == 0"),
        FieldKind::Float => format!("fabs(a.f{index} - b.f{index}) <= 1e-5 * fabs(a.f{index})"),
        _ => format!("a.f{index} == b.f{index}"),
    }
}

fn extract_function_name(expression: &str) -> &str {
    let name = expression.trim_start_matches(['&', ' ']);
    let is_identifier = name.starts_with(|character: char| !character.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
    if is_identifier { name } else { "reduce" }
}

/// The source of the test case. `function_expression` is the reducer as the program wrote it.
pub fn format_test_case(
    witness: &Witness,
    Signature { element, result }: &Signature,
    function_expression: &str,
) -> String {
    let function = extract_function_name(function_expression);
    let list: String =
        witness.list.chunks(element.size).map(|bytes| format_initializer(element, bytes)).collect();
    let length = witness.permutation.len();
    let permutation =
        witness.permutation.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    let field_offset = witness.difference.field_offset;
    // The results appear in a C comment.
    let [original_result, permuted_result] = (witness.difference.results.each_ref())
        .map(|bytes| result.format_element(bytes, field_offset).replace("*/", "*\\/"));
    let equality = format_equality(result, field_offset);
    let element_members = format_members(element);
    let result_members = format_members(result);
    format!(
        r#"/* The order of its list changes the result of {function}():
 *
 *     reduce(L)    = {original_result}
 *     reduce(P(L)) = {permuted_result}
 *
 * Link this with the reducer. It exits with 1 for as long as the two results differ. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct element {{ {element_members}}};
struct result {{ {result_members}}};

void {function}(const void *list, size_t count, void *result);

static struct element L[{length}] = {{
{list}}};
static const size_t P[{length}] = {{ {permutation} }};

int main(void)
{{
    static struct element permuted[{length}];
    static struct result a, b;
    for (size_t i = 0; i < {length}; i++)
        permuted[i] = L[P[i]];
    {function}(L, {length}, &a);
    {function}(permuted, {length}, &b);
    if ({equality})
        return 0;
    puts("{function}: the order of the list changes the result");
    return 1;
}}
"#
    )
}
