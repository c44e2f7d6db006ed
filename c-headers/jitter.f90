! The Fortran form of jitter.h, which explains each call. Compile this file with the program; there
! is nothing to link (before glibc 2.34: -ldl). See docs/invivo.md.
module jitter
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: jitter_mark, jitter_perturb, jitter_assert, jitter_test, jitter_reducer

  ! The sampling state of one call site. Give each site its own, with the `save` attribute.
  type, bind(c) :: jitter_mark
    integer(c_int64_t) :: skip = 0, due = 0, pause = 0
  end type

  abstract interface
    ! It passes by returning 0.
    integer(c_int) function test_function(state) bind(c)
      import
      type(c_ptr), value :: state
    end function

    subroutine reducer_subroutine(list, count, result) bind(c)
      import
      type(c_ptr), value :: list, result
      integer(c_size_t), value :: count
    end subroutine

    integer(c_int) function entry_function(request, mark, name, text, function, data, count, size, &
                                           element, result, hooks) bind(c)
      import
      integer(c_int), value :: request
      type(jitter_mark), optional :: mark
      character(kind=c_char), optional :: name(*), text(*), element(*), result(*)
      type(c_funptr), value :: function
      type(c_ptr), value :: data
      integer(c_size_t), value :: count, size
      type(c_funptr), optional :: hooks(*)
    end function
  end interface

  interface
    type(c_ptr) function dlopen(name, flags) bind(c)
      import
      character(kind=c_char) :: name(*)
      integer(c_int), value :: flags
    end function

    type(c_funptr) function dlsym(library, name) bind(c)
      import
      type(c_ptr), value :: library
      character(kind=c_char) :: name(*)
    end function
  end interface

  integer(c_size_t), parameter :: zero = 0
  integer(c_int64_t), parameter :: skip_all = 2_c_int64_t**62
  procedure(entry_function), pointer :: jitter_entry => null()
  logical :: is_resolved = .false.
  integer(c_int64_t), volatile :: patch_area

contains

  logical function has_library()
    integer(c_int), parameter :: rtld_lazy_noload = 5
    type(c_ptr) :: library
    type(c_funptr) :: symbol
    if (.not. is_resolved) then
      library = dlopen('libjitter.so' // c_null_char, rtld_lazy_noload)
      symbol = c_null_funptr
      if (c_associated(library)) symbol = dlsym(library, 'jitter_entry_v1' // c_null_char)
      if (c_associated(symbol)) call c_f_procpointer(symbol, jitter_entry)
      is_resolved = .true.
    end if
    has_library = associated(jitter_entry)
  end function

  logical function is_due(mark)
    type(jitter_mark), intent(inout) :: mark
    is_due = .false.
    if (mark%skip > 0) then
      mark%skip = mark%skip - 1
    else if (has_library()) then
      is_due = .true.
    else
      mark%skip = skip_all
    end if
  end function

  ! Enables or disables perturbation of this rank's later MPI calls. `before` gets the old setting.
  subroutine jitter_perturb(on, before)
    logical, intent(in) :: on
    logical, intent(out), optional :: before
    integer(c_int) :: status
    status = 1
    if (has_library()) &
      status = jitter_entry(0, function=c_null_funptr, data=c_null_ptr, &
                            count=merge(zero + 1, zero, on), size=zero)
    if (present(before)) before = status /= 0
  end subroutine

  ! `text` describes the assertion, and identifies it.
  subroutine jitter_assert(condition, text)
    logical, intent(in) :: condition
    character(*), intent(in) :: text
    integer(c_int) :: status
    if (condition) return
    if (has_library()) &
      status = jitter_entry(1, text=trim(text) // c_null_char, function=c_null_funptr, &
                            data=c_null_ptr, count=zero, size=zero)
  end subroutine

  subroutine jitter_test(mark, name, test, state)
    type(jitter_mark), intent(inout) :: mark
    character(*), intent(in) :: name
    procedure(test_function) :: test
    type(c_ptr), intent(in) :: state
    integer(c_int) :: status
    if (is_due(mark)) &
      status = jitter_entry(2, mark, trim(name) // c_null_char, function=c_funloc(test), &
                            data=state, count=zero, size=zero)
  end subroutine

  ! The test case calls the reducer by `name`, so use its binding label.
  subroutine jitter_reducer(mark, name, reducer, list, count, element, result)
    type(jitter_mark), intent(inout) :: mark
    character(*), intent(in) :: name, element, result
    procedure(reducer_subroutine) :: reducer
    type(c_ptr), intent(in) :: list
    integer, intent(in) :: count
    integer(c_int) :: status
    if (.not. is_due(mark)) return
    status = jitter_entry(3, mark, trim(name) // c_null_char, trim(name) // c_null_char, &
                          c_funloc(reducer), list, int(max(count, 0), c_size_t), zero, &
                          element // c_null_char, result // c_null_char, &
                          [c_funloc(cmp1), c_funloc(cmp2), c_funloc(cmp4), c_funloc(cmp8), &
                           c_funloc(const_cmp1), c_funloc(const_cmp2), c_funloc(const_cmp4), &
                           c_funloc(const_cmp8), c_funloc(switch), c_funloc(cmpf), c_funloc(cmpd)])
  end subroutine

  ! The callbacks of -fsanitize-coverage=trace-cmp. The stores pad each one, so that the sandbox can
  ! patch it with a jump.
  subroutine cmp1() bind(c, name='__sanitizer_cov_trace_cmp1')
    patch_area = 1; patch_area = 0
  end subroutine
  subroutine cmp2() bind(c, name='__sanitizer_cov_trace_cmp2')
    patch_area = 2; patch_area = 0
  end subroutine
  subroutine cmp4() bind(c, name='__sanitizer_cov_trace_cmp4')
    patch_area = 3; patch_area = 0
  end subroutine
  subroutine cmp8() bind(c, name='__sanitizer_cov_trace_cmp8')
    patch_area = 4; patch_area = 0
  end subroutine
  subroutine const_cmp1() bind(c, name='__sanitizer_cov_trace_const_cmp1')
    patch_area = 5; patch_area = 0
  end subroutine
  subroutine const_cmp2() bind(c, name='__sanitizer_cov_trace_const_cmp2')
    patch_area = 6; patch_area = 0
  end subroutine
  subroutine const_cmp4() bind(c, name='__sanitizer_cov_trace_const_cmp4')
    patch_area = 7; patch_area = 0
  end subroutine
  subroutine const_cmp8() bind(c, name='__sanitizer_cov_trace_const_cmp8')
    patch_area = 8; patch_area = 0
  end subroutine
  subroutine switch() bind(c, name='__sanitizer_cov_trace_switch')
    patch_area = 9; patch_area = 0
  end subroutine
  subroutine cmpf() bind(c, name='__sanitizer_cov_trace_cmpf')
    patch_area = 10; patch_area = 0
  end subroutine
  subroutine cmpd() bind(c, name='__sanitizer_cov_trace_cmpd')
    patch_area = 11; patch_area = 0
  end subroutine
end module
