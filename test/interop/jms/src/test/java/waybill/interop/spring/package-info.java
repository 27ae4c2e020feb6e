/** Spring's JMS support, set up as an application would. */
package waybill.interop.spring;
